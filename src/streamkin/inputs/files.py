"""Load one file or many as one dataset."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs.dataset import CHUNK_ROWS, Dataset
from streamkin.inputs.layout import Layout, flag
from streamkin.inputs.notes import describe
from streamkin.inputs.paths import File, blaming, find_files, stream_names
from streamkin.inputs.plan import Plan
from streamkin.inputs.reshape import reshape
from streamkin.inputs.survey import Survey, survey
from streamkin.readings import Part, Readings, id_type

_MOST_NOTES = 8  # Files that differ each add their own; more than this is noise.
_AHEAD_CELLS = 16_000_000  # About 150 MB: what is parsed while the engine loads its kernels.


def load_files(paths: Sequence[object], layout: Layout) -> Dataset:
    return load_found(find_files(paths), layout)


def load_found(files: Sequence[File], layout: Layout) -> Dataset:
    surveys = [found for file in files if (found := survey(file, layout))]
    empty = len(files) - len(surveys)
    notes = [f"files with a header but no rows: {empty}"] if empty else []
    if not surveys:
        return Dataset([], tuple(notes), 0)
    _check_times(surveys)
    if layout.day_first is None:
        surveys = _with_day_order(surveys)
    if layout.per_file or (layout.per_file is None and _look_like_streams(surveys)):
        names = stream_names([found.file for found in surveys])
        surveys = [
            replace(found, plan=_as_stream(found.plan, name))
            for found, name in zip(surveys, names, strict=True)
        ]
    if len(files) > 1:
        notes.insert(0, f"{len(files):,} files")
    notes += [note for found in surveys for note in (*describe(found.plan, found.layout), *found.notes)]
    read = partial(_chunks, _all_channels(surveys), any(found.text_ids for found in surveys))
    parts = [Part(found.rows * found.plan.readings_per_row, partial(read, found)) for found in surveys]
    partitioned = len(files) > 1 and all(file.path.suffix.lower() == ".parquet" for file in files)
    return Dataset(
        lambda: _read_ahead(chunk for part in parts for chunk in part.read()),
        tuple(dict.fromkeys(notes))[:_MOST_NOTES],
        sum(part.rows for part in parts),
        parts if partitioned else (),
    )


def _chunks(channels: tuple[str, ...], text_ids: bool, found: Survey) -> Iterator[Readings]:
    with blaming(found.file.name):
        for table in found.read(found.plan, found.layout):
            for chunk in reshape(table, found.plan, found.layout):
                if len(chunk) and chunk.dated != found.dated:
                    raise InputError("The time column mixes dates and plain numbers.")
                yield _conformed(replace(chunk, dated=found.dated), channels, text_ids)


def _read_ahead(chunks: Iterator[Readings]) -> Iterator[Readings]:
    """Parse the next blocks on a thread while this one is used."""
    pool = ThreadPoolExecutor(1)
    try:
        upcoming = deque([pool.submit(next, chunks, None)])
        while (chunk := upcoming.popleft().result()) is not None:
            wanted = _AHEAD_CELLS // max(CHUNK_ROWS, len(chunk) * (2 + len(chunk.values)))
            upcoming += [pool.submit(next, chunks, None) for _ in range(max(1, wanted) - len(upcoming))]
            yield chunk
    finally:
        pool.shutdown(cancel_futures=True)


def _all_channels(surveys: Sequence[Survey]) -> tuple[str, ...]:
    """The first file's channels, then those that later files add. "Value" and "value" are one."""
    channels = dict.fromkeys(surveys[0].plan.channels)
    for found in surveys[1:]:
        known = {name.casefold() for name in channels}
        channels |= dict.fromkeys(name for name in found.plan.channels if name.casefold() not in known)
    return tuple(channels)


def _conformed(chunk: Readings, channels: tuple[str, ...], text_ids: bool) -> Readings:
    if chunk.channels != channels:
        own = {name.casefold(): values for name, values in zip(chunk.channels, chunk.values, strict=True)}
        gap = np.full(len(chunk), np.nan)
        chunk = replace(
            chunk, values=tuple(own.get(name.casefold(), gap) for name in channels), channels=channels
        )
    if text_ids and pa.types.is_integer(id_type(chunk.streams)):
        chunk = replace(chunk, streams=chunk.streams.cast(pa.string()))
    return chunk


def _check_times(surveys: Sequence[Survey]) -> None:
    if all(found.may_be_excel for found in surveys):
        raise InputError(
            f"{surveys[0].file.name}: Times such as {surveys[0].span[0]:g} could be spreadsheet dates. "
            f'Say what they are with {flag("time_unit")}: "excel" or "plain".'
        )
    example = {found.dated: found.file.name for found in surveys}
    if len(example) > 1:
        raise InputError(
            f"{example[True]} has dates, but {example[False]} has plain numbers for times. "
            f"Say what the numbers count with {flag('time_unit')}."
        )


def _with_day_order(surveys: list[Survey]) -> list[Survey]:
    """A file that does not show whether its days come first goes by the others, if they agree."""
    orders = {i: found.shows_day_first() for i, found in enumerate(surveys) if found.year_last}
    shown = set(orders.values()) - {None}
    common = shown.pop() if len(shown) == 1 else None
    settled = list(surveys)
    for i, order in orders.items():
        layout = replace(surveys[i].layout, day_first=common if order is None else order)
        settled[i] = replace(surveys[i], layout=layout)
    return settled


def _look_like_streams(surveys: Sequence[Survey]) -> bool:
    """Whether files without ids are a stream each, rather than parts of one wide table.

    Parts have different columns, or the same columns at different times.
    """
    if len(surveys) < 2 or any(found.plan.stream or len(found.plan.channels) > 1 for found in surveys):
        return False
    columns = [{str(found.plan.names[i]).casefold() for i in found.plan.value_columns} for found in surveys]
    if not set.intersection(*columns):
        return False
    spans = sorted(found.span for found in surveys)
    overlaps = sum(later[0] < earlier[1] or later[0] == earlier[0] for earlier, later in pairwise(spans))
    return len(set.union(*columns)) == 1 or 2 * overlaps >= len(spans) - 1


def _as_stream(plan: Plan, name: str) -> Plan:
    """Read a wide table's columns as the channels of one stream."""
    if plan.stream:
        return plan
    channels = tuple(str(plan.names[i]) for i in plan.value_columns)
    values = tuple((i,) for i in plan.value_columns)
    return replace(plan, channels=channels, values=values, labels=pa.array([name]), per_file=True)
