"""Short vectors for Numba kernels.

Numba vectorises simple loops, but will not keep a dozen running sums in registers or do 16-bit
arithmetic in 16 bits. These types map to LLVM's generic vectors, which it lowers to whatever the
processor has. ``+``, ``-``, ``*`` and ``/`` work lane by lane, and integers wrap around.

Indices are tuples with one entry per axis, and are never checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from ddlearn._jit import VECTOR_BYTES as VECTOR_BYTES

LINE_BYTES = 64  # of the cache


@register_jitable
def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return an empty array that starts a cache line. A vector across two lines costs two loads."""
    size = 1
    for side in shape:
        size *= side
    room = np.empty(size + LINE_BYTES, dtype)
    start = -np.intp(room.ctypes.data) % LINE_BYTES // room.itemsize
    return room[start : start + size].reshape(shape)


class Vector(types.Type):
    """The Numba type of `VECTOR_BYTES` bytes of numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({self.lanes} x {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, signature, args), vector.as_pointer())
        return builder.load(address, align=1)

    return (Vector(array.dtype)(array, index), emit) if array.layout == "C" else None


@intrinsic
def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    fits = array.layout == "C" and value == Vector(array.dtype)
    return (types.void(array, index, value), emit) if fits else None


def _repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes)(None))


@intrinsic
def _broadcast(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = builder.load(_address(context, builder, signature, args))
        return _repeat(builder, scalar, signature.return_type.lanes)

    return Vector(array.dtype)(array, index), emit


@intrinsic
def _constant(_: Any, array: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[1], signature.args[1], array.dtype)
        return _repeat(builder, scalar, signature.return_type.lanes)

    return Vector(array.dtype)(array, value), emit


@intrinsic
def _gather(_: Any, array: Any, index: Any, step: Any, count: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        found = ir.Constant(ir.VectorType(context.get_value_type(array.dtype), vector.lanes), None)
        for lane in range(vector.lanes):
            found = builder.insert_element(found, builder.load(address), ir.IntType(32)(lane))
            has_more = builder.icmp_signed(">", args[3], args[3].type(lane + 1))
            address = builder.gep(address, [builder.select(has_more, args[2], args[2].type(0))])
        if array.dtype == like.dtype:
            return found
        return builder.fpext(found, context.get_value_type(vector))

    vector = Vector(like.dtype)
    return vector(array, index, types.intp, types.intp, like), emit


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # to read, into level 2, data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])

    return types.void(array, index), emit


@intrinsic
def _any_at_most(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.icmp_signed("<=", *args), ir.IntType(a.lanes))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(a, b), emit


#: ``load(array, index)``: the vector that starts at an element.
load: Any = _load
#: ``store(array, index, vector)``: the reverse of `load`.
store: Any = _store
#: ``broadcast(array, index)``: one element, in every lane.
broadcast: Any = _broadcast
#: ``constant(array, value)``: a number of the array's type, in every lane.
constant: Any = _constant
#: ``gather(array, index, step, count, like)``: `count` elements, `step` apart, of which the last
#: fills the spare lanes. Floats are widened to the type of the array `like`.
gather: Any = _gather
#: ``prefetch(array, index)``: start bringing an element into the cache. It need not exist.
prefetch: Any = _prefetch
#: ``any_at_most(a, b)``: whether ``a <= b`` in some lane, for signed integers.
any_at_most: Any = _any_at_most


def _call_llvm(builder: Any, name: str, vector: Vector, args: Any) -> Any:
    suffix = f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"
    kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def _lanewise(arity: int, build: Callable[..., Any], function: Any = None) -> Any:
    """Teach Numba `function`, or a new one, on vectors. `build` emits its instructions."""

    def compiled_only(*_: Any) -> Any:
        raise TypeError("Vector operations work only inside kernels.")

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        return a if isinstance(a, Vector) and (a, b, c).count(a) == arity else None

    def emit(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        return build(builder, signature.return_type, *args)

    function = function or compiled_only
    typers: dict[int, Any] = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b), 3: typer}
    type_callable(function)(lambda _: typers[arity])
    lower_builtin(function, *[Vector] * arity)(emit)
    return function


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, vector, a, b: getattr(builder, "f" * vector.is_float + name)(a, b)


def _library(name: str) -> Callable[..., Any]:
    return lambda builder, vector, *args: _call_llvm(builder, name, vector, args)


def _choice(comparison: str) -> Callable[..., Any]:
    def build(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        if vector.is_float:
            compare = builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
        return builder.select(compare(comparison, a, b), a, b)

    return build


def _excess(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
    return _instruction("sub")(builder, vector, _choice(">")(builder, vector, a, b), b)


_lanewise(2, _instruction("add"), operator.add)
_lanewise(2, _instruction("add"), operator.iadd)
_lanewise(2, _instruction("sub"), operator.sub)
_lanewise(2, _instruction("mul"), operator.mul)
_lanewise(2, _instruction("div"), operator.truediv)
minimum = _lanewise(2, _choice("<"))
maximum = _lanewise(2, _choice(">"))
#: ``excess(a, b)`` is ``max(a - b, 0)``, one instruction on unsigned 16-bit lanes.
excess = _lanewise(2, _excess)
#: ``multiply_add(a, b, c)`` is ``a * b + c``, fused where the processor can.
multiply_add = _lanewise(3, _library("fmuladd"))
sqrt = _lanewise(1, _library("sqrt"))
copysign = _lanewise(2, _library("copysign"))
