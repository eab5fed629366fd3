"""Numba intrinsics for prefetching, SIMD, bit casts and atomics. All are portable LLVM, and none checks bounds."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _untyped_intrinsic

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _untyped_intrinsic

N_COMPARED = 16

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


def _address(context: Any, builder: Any, signature: Any, args: Any, first: int = 0) -> Any:
    """Point at the item that two arguments name: a contiguous array, and a position in its flattened items."""
    array_type, position_type = signature.args[first : first + 2]
    array = context.make_array(array_type)(context, builder, args[first])
    return builder.gep(array.data, [context.cast(builder, args[first + 1], position_type, types.int64)])


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start to load an item that will be read soon."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, all_cache_levels, is_data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [address, for_reading, all_cache_levels, is_data])

    return types.void(array, position), build


@intrinsic
def add_pair(typing_context: Any, array: Any, position: Any, first: Any, second: Any) -> Any:
    """Add two numbers to the two 64-bit items that start at `position`, in one vector operation."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pair_type = ir.VectorType(context.get_value_type(array.dtype), 2)
        pair = builder.insert_element(pair_type(ir.Undefined), args[2], _INT32(0))
        pair = builder.insert_element(pair, args[3], _INT32(1))
        address = builder.bitcast(_address(context, builder, signature, args), pair_type.as_pointer())
        add = builder.fadd if isinstance(array.dtype, types.Float) else builder.add
        builder.store(add(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, position, array.dtype, array.dtype), build


@intrinsic
def count_below(typing_context: Any, array: Any, position: Any, number: Any) -> Any:
    """How many of the `N_COMPARED` floats that start at `position` are below `number`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.DoubleType(), N_COMPARED)
        items = builder.load(builder.bitcast(_address(context, builder, signature, args), kind.as_pointer()), align=8)
        numbers = builder.insert_element(kind(ir.Undefined), args[2], _INT32(0))
        numbers = builder.shuffle_vector(numbers, numbers, ir.VectorType(_INT32, N_COMPARED)(None))
        marks = builder.bitcast(builder.fcmp_ordered("<", items, numbers), ir.IntType(N_COMPARED))
        return builder.zext(builder.ctpop(marks), _INT64)

    return types.int64(array, position, types.float64), build


@intrinsic
def multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    """first · second + addend, in one instruction where the processor has it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, "llvm.fmuladd.f64"), args)

    return types.float64(types.float64, types.float64, types.float64), build


@intrinsic
def lowest_set_bit(typing_context: Any, word: Any) -> Any:
    """The position of the lowest 1 in a word that isn't zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.uint64), build


@intrinsic
def float_from_bits(typing_context: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), build


@intrinsic
def bits_of_float(typing_context: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], _INT64)

    return types.int64(types.float64), build


@intrinsic
def atomic_load(typing_context: Any, array: Any, position: Any) -> Any:
    """Read an int64, and see everything that its writer did before writing it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args), "acquire", align=8)

    return types.int64(array, position), build


@intrinsic
def atomic_store(typing_context: Any, array: Any, position: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _address(context, builder, signature, args), "release", align=8)

    return types.void(array, position, types.int64), build


@intrinsic
def atomic_replace(typing_context: Any, array: Any, position: Any, expected: Any, number: Any) -> Any:
    """Write an int64 if the item still equals `expected`, and return whether it did."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(_address(context, builder, signature, args), args[2], args[3], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, position, types.int64, types.int64), build
