"""Shards on Dask workers, asked side by side.

A call is logged once every shard has answered it. A lost shard is made anew from its checkpoint and the log,
and then gets the call that was in flight: whatever the lost one had done with it is gone, so it counts once.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from streamkin.checkpoint import frames
from streamkin.errors import WorkerError
from streamkin.readings import Readings
from streamkin.shards.hosts import Stored
from streamkin.shards.hosts.actors import Handle, LostError, packed, unpacked, workers_of
from streamkin.shards.hosts.routing import Router
from streamkin.shards.hosts.spool import Spool

T = TypeVar("T")
log = logging.getLogger("streamkin")

ATTEMPTS = 5  # a call that outlives so many workers is what kills them


class Remote:
    def __init__(self, client: Any, checkpoints: Iterable[bytes | memoryview], endless: bool) -> None:
        self.client = client
        self.endless = endless
        """Whether the log may grow for ever, and must be cut short by checkpoints."""
        self.traffic = 0
        """The bytes of all calls and answers so far."""
        self._spool = Spool(checkpoints)
        self._router = Router()
        self._handles: dict[int, Handle] = {}  # each is made when it is first needed
        self._failure: str | None = None

    def __len__(self) -> int:
        return len(self._spool)

    def __deepcopy__(self, memo: object) -> "Remote":
        return Remote(self.client, self.as_stored().frames, self.endless)

    def run(self, call: Callable[..., T], args: Mapping[int, tuple[Any, ...]], changes: bool) -> list[T]:
        try:
            if changes and self.endless and self._spool.room < 0:
                self._checkpoint()
            answers = self._answers(call, args)
            if changes:
                self._spool.log(call, args)
        except OSError as error:
            self.close(failure := f"Cannot keep the shards' log in the temporary folder: {error.strerror}.")
            raise WorkerError(failure) from error
        except WorkerError as error:  # it may have come halfway through a regroup, which cannot go on
            self.close(str(error))
            raise
        except KeyboardInterrupt:  # some shards may have run a call that the log lacks
            self._handles.clear()
            raise
        return [unpacked(answer) for answer in answers]

    def route(self, call: Callable[..., T], chunks: Sequence[Readings], args: tuple[Any, ...]) -> list[T]:
        return self._router.route(self, call, chunks, args)

    def as_stored(self) -> Stored:
        """The shards go to the spool one by one, and are read from there."""
        self._checkpoint()
        return Stored([self._spool.checkpoint(number) for number in range(len(self))])

    def close(self, why: str = "The fleet is closed, and its shards have left the Dask workers.") -> None:
        self._handles, self._failure = {}, why

    def _answers(self, call: Callable[..., Any], args: Mapping[int, tuple[Any, ...]]) -> list[bytes]:
        if self._failure:
            raise WorkerError(self._failure)
        distinct = {id(own): own for own in args.values()}
        messages = {key: packed(call, own) for key, own in distinct.items()}
        answers: dict[int, bytes] = {}
        for _ in range(ATTEMPTS):
            waits = {}
            for number in args.keys() - answers.keys():
                with self._minding(number):
                    waits[number] = self._handle(number).send("run", messages[id(args[number])])
            for number, wait in waits.items():
                with self._minding(number):
                    answers[number] = wait()
            if len(answers) == len(args):
                self.traffic += sum(len(messages[id(args[each])]) + len(answers[each]) for each in args)
                return [answers[number] for number in args]
        raise WorkerError(f"A shard lost {ATTEMPTS} Dask workers in a row. Do they run out of memory?")

    @contextmanager
    def _minding(self, number: int) -> Iterator[None]:
        try:
            yield
        except LostError as error:
            log.warning(f"Shard {number} lost its Dask worker, and is being restored ({error}).")
            self._handles.pop(number, None)

    def _handle(self, number: int) -> Handle:
        if number not in self._handles:
            loads = self._loads()
            handle = Handle(self.client, min(loads, key=loads.__getitem__))
            handle.send("load", bytes(self._spool.checkpoint(number)))()
            for call, args in self._spool.calls(number):
                handle.send("run", packed(call, args))()  # one that was refused is refused again
            self._handles[number] = handle
        return self._handles[number]

    def _checkpoint(self) -> None:
        self._spool = Spool(self.run(frames.dumps, {number: ()}, False)[0] for number in range(len(self)))
        self._even_out()

    def _even_out(self) -> None:
        """A shard that had to share a worker moves to one that has come since, while its log is empty."""
        loads = self._loads()
        for number, handle in self._handles.items():
            if loads[handle.worker] > min(loads.values()) + 1:
                del self._handles[number]
                return

    def _loads(self) -> Counter[str]:
        """How many of the shards each worker has."""
        held = Counter(handle.worker for handle in self._handles.values())
        return Counter({worker: held[worker] for worker in workers_of(self.client)})
