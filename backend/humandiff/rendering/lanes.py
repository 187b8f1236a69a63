"""A numba value of 16 float32 lanes, which LLVM maps to the processor's vector registers.

The loops over a small Gaussian's pixels are too short for automatic vectorisation. Lanes take + − × / with each other
and with numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # numba supplies the `typing` argument, which its annotations do not say

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _as_lanes(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _lanewise(emit: Callable[..., Any], *operand_types: Any) -> Any:
    """The signature and code of an operation whose operands are lanes, or numbers to repeat in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return _lanes(*operand_types), generate


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]), a, b)

    @overload(function, inline="always")
    def choose(a, b):  # type: ignore[no-untyped-def]  # numba wants the lambda's signature to the letter
        return (lambda a, b: apply(a, b)) if _lanes in (a, b) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def repeat(typing: Any, number: Any) -> Any:
    return _lanewise(lambda builder, lanes: lanes, number)


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, in each lane."""
    return _lanewise(
        lambda builder, a, b, *rest: builder.select(builder.fcmp_ordered("<", a, b), *rest), a, b, then, otherwise
    )


@intrinsic
def shift_into_exponent(typing: Any, lanes: Any) -> Any:
    """Move each lane's lowest bits to where a float32 keeps its exponent."""

    def emit(builder: Any, lanes: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(lanes, _INTEGERS), _INTEGERS([23] * LANES)), _FLOATS)

    return _lanewise(emit, lanes)


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        add = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add, [ir.FloatType()(-0.0), values[0]], fastmath=["reassoc"])

    return types.float32(lanes), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [values[1]])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous float32 array of shape [rows, LANES]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, lanes), generate
