"""Run a strategy on the fleet: hand it a sample, give its groups lasting ids, and remember its medoids."""

from dataclasses import dataclass, field

import numpy as np

from streamkin.clock.pace import Waits
from streamkin.compiled import Array
from streamkin.engine.arbiter import Occasion, sample_of
from streamkin.grouping import Sample, Strategy
from streamkin.grouping.hubs import Hubs
from streamkin.grouping.space import renumbered
from streamkin.identity import Identity, Proposal
from streamkin.results import MEMBER, NO_GROUP
from streamkin.shards import Shards, questions
from streamkin.shards.ageing import Census
from streamkin.shards.membership import index_of
from streamkin.shards.verdict import Ruling, Verdict


@dataclass
class Strategist:
    strategy: Strategy
    shards: Shards
    sensitivity: float
    medoids: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    """Their keys. Each is a member, so nothing else need say of which group."""
    final = True

    @property
    def fewest(self) -> int:
        return self.strategy.fewest

    def verdict(self, ids: Array, census: Census, identity: Identity, occasion: Occasion) -> Verdict:
        keys, old = self._keyed_sample(ids, census)
        given, ruler = old._replace(labels=renumbered(old.labels)), self.shards.model.ruler
        new = self.strategy.partition(given, ruler, self.sensitivity, thorough=occasion.review)
        self.medoids = keys[new.medoids]
        groups = np.append(ids, NO_GROUP)[old.labels]
        proposal = Proposal(groups, new.labels, new.weights, np.ones(new.groups, bool), ids[:0], whole=True)
        groups, changes = identity.reconcile(proposal, 0, Waits())
        named = _ids_of_parts(groups, new)
        ids = np.sort(named)
        new = new._replace(labels=np.append(index_of(named, ids), -1)[new.labels])
        return Verdict(occasion.tick, ids, Ruling(self.centres(new, len(ids)), keys, new.labels), changes)

    def sample(self, ids: Array, census: Census) -> Sample:
        return self._keyed_sample(ids, census)[1]

    def centres(self, sample: Sample, count: int) -> Hubs:
        return self.strategy.hubs(sample, max(1, count), self.shards.model.ruler, self.sensitivity)

    def _keyed_sample(self, ids: Array, census: Census) -> tuple[Array, Sample]:
        """The keys of a sample that has the medoids in it, and that sample."""
        columns = self.shards.sample(ids, self.strategy.sample, "profiles")
        if missed := [row for key in np.setdiff1d(self.medoids, columns[0]) if (row := self._row(key, ids))]:
            columns = [np.concatenate(parts) for parts in zip(columns, *missed, strict=True)]
            order = np.argsort(columns[0])
            columns = [column[order] for column in columns]
        keys, *details = columns
        sample = sample_of(ids, census, *details)
        return keys, sample._replace(medoids=np.flatnonzero(np.isin(keys, self.medoids)))

    def _row(self, key: np.uint64, ids: Array) -> tuple[Array, ...] | None:
        """A member's row of a sample, if it can still be compared."""
        keys = np.array([key])
        row, profile = self.shards.ask_owner(questions.look_up, keys) or ({}, None)
        if profile is None or row["state"][0] != MEMBER:
            return None
        return keys, index_of(row["group"], ids), *profile


def _ids_of_parts(groups: Array, parts: Sample) -> Array:
    """Once groups have merged and split, each part is the heir of exactly one: it gets most of that one."""
    ids = np.empty(parts.groups, np.int64)
    for id_ in np.unique(groups[groups != NO_GROUP]):
        rows = (groups == id_) & (parts.labels >= 0)
        ids[np.bincount(parts.labels[rows], parts.weights[rows]).argmax()] = id_
    return ids
