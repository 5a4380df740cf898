"""Sixteen float32 numbers as one value inside a kernel, worked on by single vector instructions.

Numba vectorises a long, plain loop by itself, but not a running sum, and it spends a short loop on its
remainder. With a stream in each lane neither matters. LLVM fits lanes to whatever the CPU has.

Lanes take arithmetic, with each other and with numbers, and a comparison gives 1 or 0 in each lane.
Kernels' caches do not notice a change to this file.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

Lanes = Any
"""For annotations: they exist only in compiled code."""

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)
_ROW = types.Array(types.float32, 1, "C")
_ANY_ROW = _ROW.copy(readonly=True)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(partial(models.PrimitiveModel, be_type=_FLOATS))


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function for kernels of `emit(code, *arguments)`. A row arrives as its start and its length."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def function(*_: object) -> None:
            raise TypeError(f"{emit.__name__} works only inside a kernel.")

        def lower(context: Any, code: Any, _: Any, arguments: Any) -> Any:
            if isinstance(signature.args[0], types.Array):
                row = context.make_array(_ROW)(context, code, arguments[0])
                arguments = row.data, row.nitems, *arguments[1:]
            return emit(code, *arguments)

        function.__name__ = function.__qualname__ = emit.__name__
        type_callable(function)(lambda _: lambda first, second=None, third=None: signature)
        lower_builtin(function, *signature.args)(lower)
        return function

    return define


@_instruction(_LANES(types.float32))
def lanes_of(code: Any, number: Any) -> Any:
    return _repeated(code, number)


@_instruction(_LANES(_ANY_ROW, types.intp))
def load(code: Any, start: Any, length: Any, at: Any) -> Any:
    """The row's cells from `at` on, with 0 past its end."""
    place, lanes = _place(code, start, at), cgutils.alloca_once(code, _FLOATS)
    whole, inside = _room(code, length, at)
    with code.if_else(whole, likely=True) as (plain, masked):  # masks alone took twice as long from memory
        with plain:
            code.store(code.load(place, align=4), lanes)
        with masked:
            code.store(
                _call(code, "masked.load.v16f32.p0", _FLOATS, place, _INT(4), inside, _FLOATS(None)), lanes
            )
    return code.load(lanes)


@_instruction(types.void(_ROW, types.intp, _LANES))
def store(code: Any, start: Any, length: Any, at: Any, lanes: Any) -> None:
    """Write as many as the row has room for."""
    place, (whole, inside) = _place(code, start, at), _room(code, length, at)
    with code.if_else(whole, likely=True) as (plain, masked):
        with plain:
            code.store(lanes, place, align=4)
        with masked:
            _call(code, "masked.store.v16f32.p0", ir.VoidType(), lanes, place, _INT(4), inside)


@_instruction(_LANES(_ROW, types.intp))
def get(code: Any, start: Any, length: Any, step: Any) -> Any:
    """One step of a tile, which is a row of whole steps of lanes. The step must lie within it."""
    return code.load(_place(code, start, code.mul(step, step.type(WIDTH))), align=4)


@_instruction(types.void(_ROW, types.intp, _LANES))
def put(code: Any, start: Any, length: Any, step: Any, lanes: Any) -> None:
    code.store(lanes, _place(code, start, code.mul(step, step.type(WIDTH))), align=4)


@_instruction(types.void(_ANY_ROW, types.intp))
def prefetch(code: Any, start: Any, length: Any, at: Any) -> None:
    """Start to fetch what `load` will soon be asked for, into the second-level cache."""
    _call(code, "prefetch.p0", ir.VoidType(), _place(code, start, at), _INT(0), _INT(2), _INT(1))


@_instruction(types.void(_ROW, types.intp))
def transpose(code: Any, start: Any, length: Any, at: Any) -> None:
    """Turn the square of cells that starts at `at`. All of it must lie within the row."""
    places = [code.gep(_place(code, start, at), [_INT(row)]) for row in range(WIDTH)]
    rows, half = [code.load(place, align=4) for place in places], WIDTH // 2
    riffles = [_INTS([first + at // 2 + at % 2 * WIDTH for at in range(WIDTH)]) for first in (0, half)]
    for _ in range(4):  # each riffle moves one bit of a cell's row into its column
        rows = [
            code.shuffle_vector(rows[at], rows[at + half], each) for at in range(half) for each in riffles
        ]
    for row, place in zip(rows, places, strict=True):
        code.store(row, place, align=4)


@_instruction(_LANES(_LANES, _LANES, _LANES))
def where(code: Any, condition: Any, yes: Any, no: Any) -> Any:
    return code.select(code.fcmp_ordered("!=", condition, _FLOATS(None)), yes, no)


@_instruction(_LANES(_LANES))
def size_of(code: Any, lanes: Any) -> Any:
    return _call(code, "fabs.v16f32", _FLOATS, lanes)


@_instruction(_LANES(_LANES))
def root_of(code: Any, lanes: Any) -> Any:
    return _call(code, "sqrt.v16f32", _FLOATS, lanes)


@_instruction(types.float32(_LANES))
def sum_of(code: Any, lanes: Any) -> Any:
    for step in 8, 4, 2, 1:
        lanes = code.fadd(lanes, code.shuffle_vector(lanes, lanes, _INTS([at ^ step for at in range(WIDTH)])))
    return code.extract_element(lanes, _INT(0))


def _repeated(code: Any, number: Any) -> Any:
    first = code.insert_element(ir.VectorType(number.type, WIDTH)(None), number, _INT(0))
    return code.shuffle_vector(first, first, _INTS(None))


def _place(code: Any, start: Any, at: Any) -> Any:
    return code.bitcast(code.gep(start, [at]), _FLOATS.as_pointer())


def _room(code: Any, length: Any, at: Any) -> tuple[Any, Any]:
    """Whether all lanes from `at` on lie within the row, and which do."""
    left = code.sub(length, at)
    inside = code.icmp_signed("<", _INTS([*range(WIDTH)]), _repeated(code, code.trunc(left, _INT)))
    return code.icmp_signed(">=", left, left.type(WIDTH)), inside


def _call(code: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.{name}"), arguments)


def _define(operation: Callable[..., Any], symbol: str) -> None:
    def lower(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        (left, right), kind = arguments, signature.args[1]
        if kind != _LANES:
            right = _repeated(code, context.cast(code, right, kind, types.float32))
        if symbol.isalpha():
            return getattr(code, symbol)(left, right, flags=["contract"])
        return code.uitofp(code.fcmp_ordered(symbol, left, right), _FLOATS)

    def typer(left: Any, right: Any) -> Any:
        return _LANES if left == _LANES and isinstance(right, _LanesType | types.Number) else None

    type_callable(operation)(lambda _: typer)
    lower_builtin(operation, _LANES, _LANES)(lower)
    lower_builtin(operation, _LANES, types.Number)(lower)


_OPERATIONS = {
    "add": "fadd",
    "iadd": "fadd",
    "sub": "fsub",
    "mul": "fmul",
    "truediv": "fdiv",
    "gt": ">",
    "eq": "==",
}
for _name, _symbol in _OPERATIONS.items():
    _define(getattr(operator, _name), _symbol)
