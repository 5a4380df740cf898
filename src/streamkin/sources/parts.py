"""One answer from a source that ends, as a whole or within each value of a label."""

from collections.abc import Mapping
from typing import Any

from streamkin.errors import InputError
from streamkin.fleet import cluster
from streamkin.inputs import Dataset
from streamkin.labels import Labels, divided
from streamkin.methods import Method
from streamkin.readings import Readings, StreamId
from streamkin.results import Snapshot
from streamkin.sources import Source, UnreachableError


def gathered(source: Source) -> tuple[Dataset, dict[StreamId, Labels]]:
    chunks: list[Readings] = []
    labels: dict[StreamId, Labels] = {}
    try:
        for delivery in source.read(None):
            if delivery.bad:  # one answer has time to be right
                raise InputError(delivery.bad[0])
            chunks += delivery.chunks
            labels |= delivery.labels
    except UnreachableError as error:
        raise InputError(f"Cannot read {source.name}: {error}") from error
    if not chunks:
        raise InputError(f"{source.name} has no readings for this query and time range.")
    return Dataset(chunks, (), sum(map(len, chunks))), labels


def cluster_parts(
    dataset: Dataset, labels: Mapping[StreamId, Labels], within: str | None, method: Method, **settings: Any
) -> dict[str, Snapshot]:
    """By the label's value, or under "". No two parts share a group id."""
    if within is None:
        return {"": cluster(dataset, method, **settings)}
    if not any(within in own for own in labels.values()):
        raise InputError(f'No stream has a label "{within}" for --within.')
    parts, first = {}, 0
    for part, chunks in divided(dataset, lambda stream: labels.get(stream, {}).get(within, "")).items():
        own = Dataset(chunks, dataset.notes, sum(map(len, chunks)))
        parts[part] = cluster(own, method, first_group=first, **settings)
        first = max((group.id + 1 for group in parts[part].groups), default=first)
    return parts
