"""Labels describe streams and their groups, and divide them into parts that are compared apart."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from streamkin.readings import Readings, StreamId

Labels = Mapping[str, str]


def shared(labels: Mapping[StreamId, Labels], streams: Iterable[StreamId]) -> dict[str, str]:
    """The labels that all of these streams have."""
    pairs = [set(labels.get(stream, {}).items()) for stream in streams]
    return dict(sorted(set.intersection(*pairs))) if pairs else {}


def divided(chunks: Iterable[Readings], part_of: Callable[[StreamId], str]) -> dict[str, list[Readings]]:
    """The readings of each part, in the order of the parts. The first part counts the dropped rows."""
    parts: dict[str, list[Readings]] = {}
    for readings in filter(len, chunks):
        coded = readings.streams.dictionary_encode()
        names, codes = np.unique(list(map(part_of, coded.dictionary.to_pylist())), return_inverse=True)
        codes = codes[coded.indices.to_numpy()]
        order, dropped = np.argsort(codes, kind="stable"), readings.dropped
        for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            own = replace(readings.take(rows), dropped=dropped)
            parts.setdefault(str(names[codes[rows[0]]]), []).append(own)
            dropped = {}
    return dict(sorted(parts.items()))
