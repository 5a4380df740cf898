"""A thread that lasts as long as a `with` block."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def beside(work: Callable[[], object], name: str, *, stop: Callable[[], object]) -> Iterator[None]:
    """Do `work` meanwhile. At the end, call `stop` and wait for `work` to return."""
    thread = threading.Thread(target=work, name=name, daemon=True)  # so that a second Ctrl-C need not wait
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join()
