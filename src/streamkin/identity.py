"""Lasting group ids: read a proposed partition as changes to the groups, and believe those that hold."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.results import NO_GROUP

FOUNDERS = 5  # fewer streams than this are more likely a shared fault than a new kind, and must wait longer


class Change(NamedTuple):
    kind: Literal["formed", "split", "merged", "ended"]
    source: int
    """The group that is split, merged away or ended. NO_GROUP for streams that had none."""
    target: int
    """The new group, or the one that is merged into."""


class Patience(NamedTuple):
    """For how many ticks a change must keep being proposed."""

    usual: int
    few: int


@dataclass
class Identity:
    next_id: int = 0
    left: dict[int, int] = field(default_factory=dict)
    """For a group founded by leavers, the group that they left."""
    first_seen: dict[tuple[str, int, int], int] = field(default_factory=dict)
    """The changes that the last review proposed but did not make, and the tick since which it has."""

    @property
    def dividing(self) -> list[int]:
        """The groups that the next review is likely to split."""
        return [source for kind, source, few in self.first_seen if kind == "split" and not few]

    def reconcile(
        self, groups: Array, proposed: Array, weights: Array, tick: int, patience: Patience, *, whole: bool
    ) -> tuple[Array, list[Change]]:
        """The changes that are now due, and the sample's group ids once they are made."""
        drafts = _drafts(groups, proposed, weights)
        fewest = 0 if whole else min(FOUNDERS, weights.sum() / 4)
        keys = [_key(draft, weights[rows].sum() < fewest) for draft, rows in drafts]
        seen = {key: self.first_seen.get(key, tick) for key in keys}
        due = {key for key in keys if tick - seen[key] >= (patience.few if _is_few(key) else patience.usual)}
        if whole and len(due) < len(seen):
            due = set()
        self.first_seen = {key: since for key, since in seen.items() if key not in due}
        groups, changes = groups.copy(), []
        for key, (change, rows) in zip(keys, drafts, strict=True):
            if key in due:
                changes.append(self._named(change))
                groups[rows] = changes[-1].target
        return groups, changes

    def forget(self, standing: Array) -> None:
        self.left = {new: old for new, old in self.left.items() if new in standing and old in standing}

    def _named(self, change: Change) -> Change:
        if change.kind in ("merged", "ended"):
            return change
        self.next_id += 1
        return change._replace(target=self.next_id - 1)


def _key(change: Change, few: bool) -> tuple[str, int, int]:
    return change.kind, change.source, int(few) if change.kind in ("formed", "split") else change.target


def _is_few(key: tuple[str, int, int]) -> bool:
    return key[0] in ("formed", "split") and bool(key[2])


def _drafts(groups: Array, proposed: Array, weights: Array) -> list[tuple[Change, Array]]:
    """Each change, with the rows that it moves. The larger part of a split or a merge keeps the id."""
    ids, old = np.unique(groups, return_inverse=True)
    overlap = np.zeros((len(ids), proposed.max(initial=-1) + 2))
    np.add.at(overlap, (old, proposed), weights)  # the last column is for -1
    heirs = np.where(ids == NO_GROUP, -2, overlap.argmax(axis=1))
    drafts = [
        (Change("ended", int(id_), NO_GROUP), groups == id_) for id_ in ids[heirs == overlap.shape[1] - 1]
    ]
    for part in np.argsort(-overlap[:, :-1].sum(axis=0), kind="stable"):
        claims = np.flatnonzero(heirs == part)
        if len(claims):
            keeper, *others = ids[claims[np.argsort(-overlap[claims, part], kind="stable")]].tolist()
            drafts += [(Change("merged", other, keeper), groups == other) for other in others]
        else:
            source = int(ids[overlap[:, part].argmax()])
            rows = (proposed == part) & ((groups == source) | (groups == NO_GROUP))
            drafts.append((Change("formed" if source == NO_GROUP else "split", source, NO_GROUP), rows))
    # Splits go last, so that their rows are not taken back by a merge of the group that they leave.
    return sorted(drafts, key=lambda draft: draft[0].kind in ("formed", "split"))
