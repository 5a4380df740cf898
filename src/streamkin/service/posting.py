"""`POST /readings`: read a body, hold it to the limits, and answer once its readings are safe."""

import asyncio
import math
import re
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from tempfile import NamedTemporaryFile

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, HTTPException, Request
from starlette.requests import ClientDisconnect

from streamkin.errors import InputError
from streamkin.inputs import Dataset, Layout, load
from streamkin.inputs.formats import ARROW_STARTS
from streamkin.inputs.labelled import load_labelled
from streamkin.labels import Labels
from streamkin.readings import StreamId
from streamkin.runner import BusyError
from streamkin.service.lookout import Lookout
from streamkin.service.schema import Receipt, Refusal
from streamkin.service.settings import LONGEST_ID, MOST_BYTES, MOST_CELLS, Serving

RECOUNT = 5  # seconds between counts of a full fleet, so that refusals stay quick

router = APIRouter()
_TYPES = ("application/json", "application/x-ndjson", "text/csv", "application/vnd.apache.arrow.stream")
_REFUSALS = {
    400: "The readings cannot be read, and none was taken.",
    413: f"The body is over {MOST_BYTES >> 20} MiB.",
    503: "None was taken. Send them again after `Retry-After`.",
}


@router.post(
    "/readings",
    responses={status: {"model": Refusal, "description": text} for status, text in _REFUSALS.items()},
    openapi_extra={"requestBody": {"content": {name: {} for name in _TYPES}}},
)
async def readings(request: Request) -> Receipt:
    """Take in JSON, JSON Lines, CSV or Arrow, told apart by content. With `--state`, 200 means on disk."""
    reception: Reception = request.app.state.reception
    try:
        return await reception.receive(await request.body())
    except InputError as error:
        raise HTTPException(400, str(error)) from None
    except ClientDisconnect:
        raise HTTPException(400, "The body ended early.") from None
    except BusyError as error:
        raise HTTPException(503, str(error), {"Retry-After": "1"}) from None


class Reception:
    def __init__(self, lookout: Lookout, settings: Serving) -> None:
        self._lookout, self._runner, self._most = lookout, lookout.runner, settings.most_streams
        self._layout = replace(settings.layout, encoding="utf-8")
        with self._runner.looking() as fleets:
            self._within = fleets.within
        # One thread, so that the count of streams is exact, and posts leave the others free for questions.
        self._reader = ThreadPoolExecutor(1, "reception")
        self._known: set[StreamId] = set()
        self._counted = -math.inf
        self._latest: list[Future[int]] = []
        self._last_ids = pa.array([])

    async def receive(self, body: bytes) -> Receipt:
        try:
            taken, dropped = await asyncio.wrap_future(self._reader.submit(self._submit, body))
            return Receipt(accepted=await asyncio.wrap_future(taken), dropped=dropped)
        except InputError as error:
            self._runner.count_bad([str(error)])
            raise

    def _submit(self, body: bytes) -> tuple[Future[int], Counter[str]]:
        dataset, labels = _read(body, self._layout, self._within)
        self._admit(dataset)
        self._latest = [self._runner.submit(dataset, labels=labels)]
        return self._latest[0], sum((Counter(chunk.dropped) for chunk in dataset), Counter())

    def _admit(self, dataset: Dataset) -> None:
        columns = [chunk.streams for chunk in dataset]
        if len(columns) == 1 and columns[0].equals(self._last_ids):  # as at most ticks of a steady fleet
            return
        ids = {id_ for column in columns for id_ in _checked_ids(column)}
        if self._counted == -math.inf or (
            self._overflows(ids) and time.monotonic() > self._counted + RECOUNT
        ):
            self._recount()
        if self._overflows(ids):
            raise InputError(
                f"These readings would make more than {self._most:,} streams. Leave out what changes "
                "in their ids, or raise --max-streams."
            )
        self._known |= ids
        self._last_ids = columns[0] if columns else self._last_ids

    def _overflows(self, ids: set[StreamId]) -> bool:
        new = len(ids - self._known)
        return new > 0 and len(self._known) + new > self._most

    def _recount(self) -> None:
        """Streams retire, and others come from a source or a checkpoint."""
        wait(self._latest)
        self._known = set(self._lookout.standing().table["stream"].to_pylist())
        self._counted, self._last_ids = time.monotonic(), pa.array([])


def _checked_ids(column: pa.Array) -> list[StreamId]:
    ids = pc.unique(column)
    ids = ids.dictionary_decode() if pa.types.is_dictionary(ids.type) else ids
    if not pa.types.is_integer(ids.type) and (pc.max(pc.binary_length(ids)).as_py() or 0) > LONGEST_ID:
        raise InputError(f"A stream's id may have at most {LONGEST_ID} bytes.")
    return list(ids.to_pylist())


def _read(body: bytes, layout: Layout, within: str | None) -> tuple[Dataset, dict[StreamId, Labels]]:
    if body.startswith(ARROW_STARTS):
        table = _arrow_table(body)
        if within is None:
            return load(table, layout), {}
    elif body.strip() in (b"", b"[]"):
        return Dataset([], (), 0), {}
    else:
        _check_text(body)
        if re.match(rb"\s*\{\s*\n", body):  # one object over several lines, as editors write it
            body = b"[" + body + b"]"
    try:
        with NamedTemporaryFile(prefix="streamkin-") as file:  # the readers of text and of labels take files
            file.write(body)
            file.flush()
            dataset, labels = load_labelled([file.name], layout, within)
            chunks = list(dataset)
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{file.name}: ")) from None
    except OSError as error:
        raise BusyError(f"There is no room to read the body: {error.strerror}.") from None
    if not chunks:
        raise InputError('The body holds no rows such as {"stream": "a", "time": 1, "value": 2}.')
    return Dataset(chunks, dataset.notes, dataset.rows), labels


def _check_text(body: bytes) -> None:
    """This keeps out archives and workbooks, which can unpack to any size."""
    try:
        if "\0" not in body.decode():
            return
    except UnicodeError:
        pass
    raise InputError("The body must be JSON, JSON Lines or CSV in UTF-8 and not compressed, or Arrow.")


def _arrow_table(body: bytes) -> pa.Table:
    try:
        table = (pa.ipc.open_file if body.startswith(b"ARROW1") else pa.ipc.open_stream)(body).read_all()
        if table.num_rows * table.num_columns > MOST_CELLS:
            raise InputError(f"A table may have at most {MOST_CELLS:,} cells. Send it in parts.")
        table.validate(full=True)  # the kernels trust its offsets
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise InputError(f"The body is not valid Arrow: {error}.") from None
    return table
