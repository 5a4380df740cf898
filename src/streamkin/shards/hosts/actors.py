"""One shard as an actor on a Dask worker, and the handle by which it is called."""

import pickle
import time
import weakref
from collections.abc import Callable
from typing import Any

import cloudpickle
import dask.config
from dask.utils import parse_timedelta
from distributed import Actor, Client

from streamkin.checkpoint import frames
from streamkin.compiled import serial_blas
from streamkin.errors import InputError, WorkerError
from streamkin.shards.shard import Shard

GLANCE = 0.1  # seconds between looks at whether the worker that owes an answer is still there


class LostError(Exception):
    """The actor is gone, and whether it ran the last call is unknown."""


class ShardActor:
    """Calls and answers are pickled whole, and not by Dask.

    Dask's arrays arrive unaligned and read-only, for which Numba would compile every kernel again.
    Those of pickle come out as they went in.
    """

    def load(self, checkpoint: bytes) -> None:
        self._shard: Shard = frames.loads(checkpoint)

    def run(self, message: bytes) -> bytes:
        try:
            call, args = pickle.loads(message)
            with serial_blas():
                return packed(call(self._shard, *args), None)
        except Exception as error:  # as an answer, so that it is never taken for a broken connection
            return packed(None, error)


class Handle:
    """The worker lets go of the actor when this is dropped."""

    def __init__(self, client: Client, worker: str) -> None:
        self.worker = worker
        self._future = client.submit(ShardActor, actor=True, pure=False, workers=[worker])
        actor = self._started(client)
        with client.as_current():  # an actor takes the default client, which may be another
            self._actor = Actor(ShardActor, self.worker, actor.key)
        # Dask keeps actors in cycles, so their claims on the worker would last until a full collection.
        for claim in filter(None, (self._future, actor._future, self._actor._future)):
            weakref.finalize(self, claim.release)

    def send(self, method: str, message: bytes) -> Callable[[], Any]:
        """Start one of the actor's methods, and return what waits for its result."""
        try:
            reply = getattr(self._actor, method)(message)
        except RuntimeError as error:
            raise LostError(error) from error

        def wait() -> Any:
            while self._future.status == "finished":
                try:
                    return reply.result(GLANCE)
                except TimeoutError:
                    continue
                except OSError as error:
                    raise LostError(error) from error
            raise LostError(f"{self.worker} has gone")

        return wait

    def _started(self, client: Client) -> Actor:
        deadline = time.monotonic() + patience()
        while time.monotonic() < deadline:
            try:
                return self._future.result(GLANCE)
            except TimeoutError:
                if self.worker not in workers_of(client):  # it was still listed, but already dead
                    raise LostError(f"{self.worker} has gone") from None
            except ImportError as error:
                raise WorkerError(f"The Dask workers need the same version of streamkin: {error}.") from error
            except Exception as error:
                raise LostError(error) from error
        raise WorkerError(
            f"The Dask worker {self.worker} has been too busy for a shard for {patience():g} s."
        )


def packed(*parts: object) -> bytes:
    return bytes(cloudpickle.dumps(parts))


def unpacked(answer: bytes) -> Any:
    value, error = pickle.loads(answer)
    if error:
        raise error
    return value


def workers_of(client: object) -> list[str]:
    """Their addresses, once there is at least one."""
    if not isinstance(client, Client) or client.asynchronous:
        raise InputError(
            f"client must be a dask.distributed.Client that is not asynchronous, not {client!r}."
        )
    if client.status not in ("running", "connecting"):
        raise WorkerError("The Dask client is closed, or has lost its scheduler.")
    deadline = time.monotonic() + patience()
    try:
        while not (workers := sorted(client.nthreads())):
            if time.monotonic() > deadline:
                raise WorkerError(f"The Dask cluster has had no worker for {patience():g} s.")
            time.sleep(GLANCE)
    except OSError as error:
        raise WorkerError(f"Cannot reach the Dask scheduler: {error}") from error
    return workers


def patience() -> float:
    """In seconds."""
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
