"""Files with a column that says which service or region each stream belongs to."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs import names
from streamkin.inputs.dataset import Dataset
from streamkin.inputs.files import load_found
from streamkin.inputs.ids import as_text, to_ids
from streamkin.inputs.layout import Layout, listed
from streamkin.inputs.paths import blaming, find_files
from streamkin.inputs.survey import Survey, survey
from streamkin.labels import Labels
from streamkin.readings import StreamId


def load_labelled(
    paths: Sequence[str], layout: Layout, within: str | None
) -> tuple[Dataset, dict[StreamId, Labels]]:
    files, layout = find_files(paths), without(layout, within)
    labels: dict[StreamId, Labels] = {}
    for file in files if within else ():
        if found := survey(file, layout):
            with blaming(file.name):
                labels = labels_in(found, within) | labels
    return load_found(files, layout), labels


def without(layout: Layout, within: str | None) -> Layout:
    """The label's column is no channel, and is part of the id only if the user says so."""
    if within is None or within in listed(layout.stream):
        return layout
    return replace(layout, ignore=(*listed(layout.ignore), within))


def labels_in(found: Survey, within: str | None) -> dict[StreamId, Labels]:
    """Each stream's first value in that column."""
    plan, labels = found.plan, dict[StreamId, Labels]()
    if within is None:
        return labels
    if not plan.stream:
        raise InputError("--within needs a table with a column of stream ids. Name that with --stream.")
    [column] = names.find(within, plan.names, "within")
    for table in found.read(replace(plan, stream=(*plan.stream, column)), found.layout):
        ids = to_ids([table.columns[i] for i in plan.stream], table.from_text)
        pairs = pa.table({"id": ids, "label": as_text(to_ids([table.columns[column]], table.from_text))})
        distinct = pairs.drop_null().group_by(["id", "label"], use_threads=False).aggregate([])
        for stream, label in zip(distinct["id"].to_pylist(), distinct["label"].to_pylist(), strict=True):
            labels.setdefault(stream, {within: label})
    return labels
