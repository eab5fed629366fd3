"""SIMD intrinsics that permute a vector by a variable order: a lookup in a set of 256 bits, and a stable partition.

The LLVM is portable, but may be slow without AVX2, so callers ask `has_fast_permutation` and keep a scalar loop.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from haogua.algorithms.runtime.intrinsics import intrinsic

LANES, BYTE_LANES = 8, 16
MAX_CODE = 255

_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_INT32, LANES)


@intrinsic
def has_fast_permutation(typing_context: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.boolean, "+avx2" in context.codegen().magic_tuple()[2])

    return types.boolean(), build


@intrinsic
def partition_lanes(
    typing_context: Any, rows: Any, spare: Any, position: Any, n_right: Any, column: Any, words: Any
) -> Any:
    """Partition `rows[position : position + LANES]`, and return how many go right.

    They are written from `spare[n_right]` on, and the others from `rows[position - n_right]` on. Both writes are of
    `LANES` items. `words` is the bitset, as eight uint32. A code above `MAX_CODE` counts as that.
    The eight answers make a byte, which picks from a table the permutation that puts one side's rows first.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right, codes = (
            context.make_array(signature.args[own])(context, builder, args[own]).data for own in (0, 1, 4)
        )

        def vector_at(items: Any, start: Any) -> Any:
            return builder.bitcast(builder.gep(items, [start]), _VECTOR.as_pointer())

        # Scalar loads, since a gather instruction would read past the column's end.
        indices = [builder.load(builder.gep(left, [builder.add(args[2], _INT64(lane))])) for lane in range(LANES)]
        own = _vector_of(builder, [builder.load(builder.gep(codes, [builder.zext(row, _INT64)])) for row in indices])
        own = builder.zext(own, _VECTOR)
        own = builder.select(builder.icmp_unsigned("<", own, _VECTOR(MAX_CODE)), own, _VECTOR(MAX_CODE))
        word = _permute(
            builder, _vector_of(builder, cgutils.unpack_tuple(builder, args[5])), builder.lshr(own, _VECTOR(5))
        )
        bits = builder.trunc(builder.lshr(word, builder.and_(own, _VECTOR(31))), ir.VectorType(ir.IntType(1), LANES))
        goes_right, lanes = builder.bitcast(bits, _BYTE), builder.load(vector_at(left, args[2]), align=4)

        orders = [sorted(range(LANES), key=lambda lane: marks >> lane & 1) for marks in range(2**LANES)]
        table = cgutils.make_bytearray(bytes(lane for order in orders for lane in order))
        table = context.insert_unique_const(builder.module, "unmarked_lanes_first", table)
        table = builder.bitcast(table, ir.VectorType(_BYTE, LANES).as_pointer())
        sides = vector_at(left, builder.sub(args[2], args[3])), vector_at(right, args[3])
        for marks, side in zip((goes_right, builder.not_(goes_right)), sides, strict=True):
            order = builder.load(builder.gep(table, [builder.zext(marks, _INT64)]), align=1)
            builder.store(_permute(builder, lanes, builder.zext(order, _VECTOR)), side, align=4)
        return builder.zext(builder.ctpop(goes_right), _INT64)

    return types.int64(rows, spare, types.int64, types.int64, column, words), build


@intrinsic
def look_up_lanes(typing_context: Any, codes: Any, position: Any, bitset: Any, found: Any) -> Any:
    """Make `BYTE_LANES` bytes of `found` from `position` on nonzero where the code is in a bitset of 32 bytes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.VectorType(_BYTE, BYTE_LANES)

        def vector_at(argument: int, start: Any) -> Any:
            items = context.make_array(signature.args[argument])(context, builder, args[argument]).data
            return builder.bitcast(builder.gep(items, [start]), kind.as_pointer())

        own = builder.load(vector_at(0, args[1]), align=1)
        place = builder.and_(builder.lshr(own, kind(3)), kind(BYTE_LANES - 1))
        low, high = (_permute(builder, builder.load(vector_at(2, _INT64(half)), align=1), place) for half in (0, 16))
        bit = _permute(builder, kind([1 << lane % 8 for lane in range(BYTE_LANES)]), builder.and_(own, kind(7)))
        byte = builder.select(builder.icmp_signed("<", own, kind(0)), high, low)
        builder.store(builder.and_(byte, bit), vector_at(3, args[1]), align=1)

    return types.void(codes, types.int64, bitset, found), build


def _vector_of(builder: Any, items: list[Any]) -> Any:
    vector = ir.VectorType(items[0].type, len(items))(ir.Undefined)
    for lane, item in enumerate(items):
        vector = builder.insert_element(vector, item, _INT32(lane))
    return vector


def _permute(builder: Any, vector: Any, order: Any) -> Any:
    """LLVM has no shuffle by a variable order, but recognises this form of it."""
    places = [builder.extract_element(order, _INT32(lane)) for lane in range(order.type.count)]
    return _vector_of(builder, [builder.extract_element(vector, place) for place in places])
