"""Lasting group ids: read a proposed partition as changes to the groups, and believe those that hold."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from streamkin.clock.pace import Waits
from streamkin.compiled import Array
from streamkin.grouping import FOUNDERS
from streamkin.results import NO_GROUP


class Change(NamedTuple):
    kind: Literal["formed", "split", "merged", "ended"]
    source: int
    """The group that is split, merged away or ended. NO_GROUP for streams that had none."""
    target: int
    """The new group, or the one that is merged into."""

    @property
    def founds(self) -> bool:
        return self.kind in ("formed", "split")


class Proposal(NamedTuple):
    """A new partition of a sample."""

    groups: Array
    """Each row's group id now."""
    parts: Array
    """Its proposed part, or -1."""
    weights: Array
    plain: Array
    """For each part, whether it lies beyond the outlier line of the nearest other."""
    twins: Array
    """The groups whose centre coincides with another's."""
    whole: bool
    """Whether it must be taken all at once."""


class _Draft(NamedTuple):
    change: Change
    rows: Array
    """The rows that it moves."""
    few: bool = False
    plain: bool = True

    @property
    def key(self) -> tuple[Change, bool]:
        return self.change, self.few

    def wait(self, waits: Waits) -> int:
        if self.change.kind == "merged":
            return 0 if self.plain else waits.merge
        return waits.few if self.few else waits.plain if self.plain else waits.unhurried


@dataclass
class Identity:
    next_id: int = 0
    left: dict[int, int] = field(default_factory=dict)
    """For a group founded by leavers, the group that they left."""
    first_seen: dict[tuple[Change, bool], int] = field(default_factory=dict)
    """The changes that the last review proposed but did not make, and the tick since which it has."""

    @property
    def dividing(self) -> list[int]:
        """The groups that may be about to split, and NO_GROUP if streams without one may found one."""
        return [change.source for change, few in self.first_seen if change.founds and not few]

    @property
    def questioned(self) -> set[int]:
        """The groups that the last review wished to change."""
        return {change.source for change, _ in self.first_seen}

    def withdraw(self) -> None:
        """A review has found the groups right as they are."""
        self.first_seen = {}

    def reconcile(self, proposal: Proposal, tick: int, waits: Waits) -> tuple[Array, list[Change]]:
        """The sample's group ids once the changes that are due are made, and those changes."""
        drafts = _drafts(proposal)
        seen = {draft.key: self.first_seen.get(draft.key, tick) for draft in drafts}
        due = [draft for draft in drafts if tick - seen[draft.key] >= draft.wait(waits)]
        if proposal.whole:
            due = drafts if any(draft.change.founds for draft in due) or len(due) == len(drafts) else []
        self.first_seen = {key: since for key, since in seen.items() if key not in {d.key for d in due}}
        groups, changes = proposal.groups.copy(), [self._named(draft.change) for draft in due]
        for draft, change in zip(due, changes, strict=True):
            groups[draft.rows] = change.target
        return groups, changes

    def forget(self, standing: Array) -> None:
        self.left = {new: old for new, old in self.left.items() if new in standing and old in standing}

    def _named(self, change: Change) -> Change:
        if not change.founds:
            return change
        self.next_id += 1
        return change._replace(target=self.next_id - 1)


def _drafts(proposal: Proposal) -> list[_Draft]:
    """Each group's heir is the part that gets most of it, so the larger side of a change keeps the id."""
    groups, parts, weights, plain, twins, whole = proposal
    ids, places = np.unique(groups, return_inverse=True)
    overlap = np.zeros((len(ids), len(plain) + 1))
    np.add.at(overlap, (places, parts), weights)  # the last column is for -1
    heirs = np.where(ids == NO_GROUP, -1, overlap.argmax(axis=1))
    sizes, fewest = overlap[:, :-1].sum(axis=0), 0 if whole else min(FOUNDERS, weights.sum() / 4)
    drafts = [
        _Draft(Change("ended", id_, NO_GROUP), groups == id_) for id_ in ids[heirs == len(plain)].tolist()
    ]
    for part in np.argsort(-sizes, kind="stable"):
        if len(claims := np.flatnonzero(heirs == part)):
            keeper, *others = ids[claims[np.argsort(-overlap[claims, part], kind="stable")]].tolist()
            drafts += [
                _Draft(Change("merged", id_, keeper), groups == id_, plain=id_ in twins) for id_ in others
            ]
        else:
            source = int(ids[overlap[:, part].argmax()])
            change = Change("formed" if source == NO_GROUP else "split", source, NO_GROUP)
            rows = (parts == part) & np.isin(groups, [source, NO_GROUP])
            drafts.append(_Draft(change, rows, bool(sizes[part] < fewest), plain[part] or source == NO_GROUP))
    # New groups go last, so that their rows are not taken back by a merge of the group that they leave.
    return sorted(drafts, key=lambda draft: draft.change.founds)
