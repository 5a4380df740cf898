"""What the command does to its own process, and a library must not: to start at once, and stop when asked."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STARTING = (
    1_000_000  # new objects before a collection: more than all imports make, and next to none is garbage
)
AGAIN = 0.01  # seconds: enough for a callback to have returned

_USUAL = gc.get_threshold()


@contextmanager
def owned() -> Iterator[None]:
    """Around the whole command. Collecting garbage would take 0.2 s of its start, and as much of its end."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # an id may hold letters that the output's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    hook, sys.unraisablehook = sys.unraisablehook, _interrupt_again
    gc.set_threshold(STARTING)
    try:
        yield
    finally:
        sys.unraisablehook = hook
        settle()
        _flush_quietly()


def settle() -> None:
    """Once started: collect garbage as usual, but never among what is there by now."""
    gc.freeze()
    gc.set_threshold(*_USUAL)


def spare_pandas() -> None:
    """PyArrow looks for pandas at its first conversion, which takes 0.15 s if it finds it. We use none."""
    import pyarrow as pa

    sys.meta_path.insert(0, hiding := _NoPandas())
    try:
        pa.array([0], from_pandas=True)
    finally:
        sys.meta_path.remove(hiding)


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _interrupt_again(unraisable: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback, as of an import's lock or of Numba's cache."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(AGAIN, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(unraisable)


def _flush_quietly() -> None:
    """A reader such as `head` may have closed the pipe, and Python would complain of it on the way out."""
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
