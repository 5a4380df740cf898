"""Compile kernels with Numba, and spread them over the cores.

Kernels are serial and release the GIL; plain threads run them side by side. Numba's own thread pools
abort when two threads enter them, or kill a forked child. Numba's cache notices changes only in the
file that defines a kernel, so a kernel and the kernels that it calls stay in one file.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
Array = NDArray[Any]

CORES: int = numba.config.NUMBA_NUM_THREADS


def kernel(function: Function, **more: object) -> Function:
    """Compile `function`. Sums may be reordered, so that they vectorise; NaN keeps its meaning."""
    options = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"} | more
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to write the cache: compile in each process
        return cast(Function, numba.njit(**options)(function))


def kernel_in_place(function: Function) -> Function:
    """For a kernel that makes no arrays. Its slices skip Numba's atomic reference counts, 10 ns each."""
    return kernel(function, _nrt=False)


@contextmanager
def while_compiling(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` once, if a kernel turns out not to be in the cache."""

    class Once(event.Listener):  # type: ignore[misc]
        on_start = staticmethod(lambda _: told())
        on_end = staticmethod(lambda _: None)

    told = cache(tell)
    with event.install_listener("numba:compile", Once()):
        yield


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep NumPy's matrix products on one thread meanwhile.

    Ours are small. BLAS threads spin while they wait, and take the cores from the kernels: on a busy
    machine that made a regroup ten times slower. One thread also sums in one order.
    """
    before = [(library, library.num_threads) for library in _blas()]
    for library, _ in before:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, threads in before:
            library.set_num_threads(threads)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def readonly(array: Array) -> Array:
    """A read-only view. Numba would compile a kernel twice if users' arrays came in both kinds."""
    view = array.view()
    view.flags.writeable = False
    return view


def in_parallel(work: Callable[[int, int], Result], size: int, cost: int) -> list[Result]:
    """Call `work(start, stop)` on parts of `range(size)`, given the rough `cost` of it all in nanoseconds."""
    parts = min(CORES, size, cost // _WORTH_A_THREAD)
    if parts < 2 or threading.current_thread().name.startswith(_NAME):  # it would wait for itself
        return [work(0, size)]
    cuts = [size * part // parts for part in range(parts + 1)]
    others = [_pool().submit(work, cuts[part], cuts[part + 1]) for part in range(1, parts)]
    return [work(0, cuts[1]), *(other.result() for other in others)]


_NAME = "streamkin-kernels"
_WORTH_A_THREAD = 150_000  # nanoseconds: about three times the cost of waking one


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES - 1, thread_name_prefix=_NAME)


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
