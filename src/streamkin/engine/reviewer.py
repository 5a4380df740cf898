"""Run a grouping on the fleet: keep the centres up to date, and make the changes that reviews insist on."""

from dataclasses import dataclass

import numpy as np

from streamkin.compiled import Array
from streamkin.engine.arbiter import Occasion, quota_of, sample_of
from streamkin.grouping import Grouping, Sample
from streamkin.grouping.centres import Centres
from streamkin.identity import Change, Identity, Proposal
from streamkin.results import NO_GROUP
from streamkin.shards import Shards
from streamkin.shards.ageing import Census
from streamkin.shards.membership import index_of
from streamkin.shards.verdict import Verdict


@dataclass
class Reviewer:
    grouping: Grouping
    shards: Shards
    sensitivity: float
    final = False

    @property
    def fewest(self) -> int:
        return self.grouping.fewest

    def sample(self, ids: Array, census: Census) -> Sample:
        return sample_of(ids, census, *self.shards.sample(ids, quota_of(len(ids)), "profiles")[1:])

    def centres(self, sample: Sample, count: int) -> Centres:
        return Centres.of(sample, max(1, count), self.shards.model.ruler, self.sensitivity)

    def verdict(self, ids: Array, census: Census, identity: Identity, occasion: Occasion) -> Verdict:
        sample, changes = self.sample(ids, census), list[Change]()
        centres = self.centres(sample, len(ids))
        twins = ids[:0] if self.grouping.fixed else ids[centres.coincide()[: len(ids)]]
        if occasion.review or len(twins):
            groups = np.append(ids, NO_GROUP)[sample.labels]
            calm = np.zeros(len(groups), bool) if occasion.deep else _calm(sample, centres, ids, identity)
            parts = self.grouping.propose(sample, self.shards.model.ruler, calm)
            if sample.groups == len(ids) and sample.is_cut_as(parts):
                identity.withdraw()
            else:
                proposal = self._proposal(sample._replace(labels=parts), groups, twins)
                groups, changes = identity.reconcile(proposal, occasion.tick, occasion.waits)
            if changes:
                gone = [change.source for change in changes if not change.founds]
                ids = np.setdiff1d(np.union1d(ids, groups), [NO_GROUP, *gone])
                centres = self.centres(sample._replace(labels=index_of(groups, ids)), len(ids))
        return Verdict(
            occasion.tick, ids, centres, changes, identity.dividing, occasion.waits, occasion.review
        )

    def _proposal(self, new: Sample, groups: Array, twins: Array) -> Proposal:
        plain = self.centres(new, new.groups).stand_clear()[: new.groups]
        return Proposal(groups, new.labels, new.weights, plain, twins, whole=self.grouping.fixed)


def _calm(sample: Sample, centres: Centres, ids: Array, identity: Identity) -> Array:
    """The rows of the groups that have no change pending, and no two members beyond their line."""
    (cells, noise), labels = sample.profiles, sample.labels
    beyond = centres.to_own(cells, labels) > centres.lines(labels, noise)
    calm = np.bincount(labels + 1, beyond, len(ids) + 1) < 2
    calm[[0, *(at for at, id_ in enumerate(ids.tolist(), 1) if id_ in identity.questioned)]] = False
    return np.asarray(calm[labels + 1])
