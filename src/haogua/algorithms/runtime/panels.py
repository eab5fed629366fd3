"""SIMD distances and dot products from one point to a *panel* of 64 others, in float32, summed in vector registers.

Numba's own vectoriser would load and store the totals for every feature, so the loop is written in portable LLVM.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from haogua.algorithms.arrays import Singles, aligned_zeros
from haogua.algorithms.runtime.intrinsics import intrinsic

LANES = 64
PLACES = 32

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS, _ONES = _VECTOR([0.0] * LANES), _VECTOR([1.0] * LANES)


def as_panels(points: Singles) -> Singles:
    """Rearrange points to shape (panels, features, lanes). The last panel is padded with zeros."""
    (n_points, n_features), full = points.shape, len(points) // LANES
    shape = (-(-n_points // LANES), n_features, LANES)
    panels = aligned_zeros(shape, np.float32)
    panels[:full] = points[: full * LANES].reshape(full, LANES, n_features).transpose(0, 2, 1)
    panels[full:, :, : n_points % LANES] = points[full * LANES :].T
    return panels


def _over_features(add_feature: Callable[[Any, Any, Any, Any], Any]) -> Callable[..., Any]:
    """Make `f(panel, point, totals)`, which writes the 64 totals. All three arrays are contiguous."""

    def over_features(typing_context: Any, panel: Any, point: Any, totals: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
            theirs, own, out = (
                context.make_array(kind)(context, builder, value)
                for kind, value in zip(signature.args, args, strict=True)
            )
            running = cgutils.alloca_once_value(builder, _ZEROS)
            with cgutils.for_range(builder, own.nitems) as loop:
                lanes = builder.load(builder.gep(_as_vectors(builder, theirs), [loop.index]), align=4)
                value = _in_every_lane(builder, builder.load(builder.gep(own.data, [loop.index])))
                builder.store(add_feature(builder, builder.load(running), lanes, value), running)
                body = builder.block
            _forbid_unrolling(builder.module, body.terminator)
            builder.store(builder.load(running), _as_vectors(builder, out), align=4)

        return types.void(panel, point, totals), build

    return intrinsic(over_features)


@intrinsic
def lanes_within(typing_context: Any, totals: Any, limit: Any) -> Any:
    """A word with a bit set for each total that isn't above the limit."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_as_vectors(builder, context.make_array(totals)(context, builder, args[0])), align=4)
        return builder.bitcast(builder.fcmp_unordered("<=", lanes, _in_every_lane(builder, args[1])), ir.IntType(64))

    return types.uint64(totals, types.float32), build


@intrinsic
def places_within(typing_context: Any, columns: Any, start: Any, point: Any, limit: Any) -> Any:
    """A bitmask of the kd-tree points `columns[:, start : start + PLACES]` within a squared distance, in float64."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _places_within(context, builder, signature, args, lambda lanes, own: builder.fsub(own, lanes))

    return types.uint64(columns, types.int64, point, types.float64), build


@intrinsic
def places_near_box(typing_context: Any, columns: Any, start: Any, low: Any, high: Any, limit: Any) -> Any:
    """The same, for the distance to the box with these two corners."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def gaps(lanes: Any, lows: Any, highs: Any) -> Any:
            raised = builder.select(builder.fcmp_ordered(">", lanes, lows), lanes, lows)
            return builder.fsub(builder.select(builder.fcmp_ordered("<", raised, highs), raised, highs), lanes)

        return _places_within(context, builder, signature, args, gaps)

    return types.uint64(columns, types.int64, low, high, types.float64), build


def _places_within(context: Any, builder: Any, signature: Any, args: Any, gaps: Callable[..., Any]) -> Any:
    theirs, *points = (
        context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, *range(2, len(args) - 1))
    )
    vector, length = ir.VectorType(ir.DoubleType(), PLACES), builder.extract_value(theirs.shape, 1)
    running = cgutils.alloca_once_value(builder, vector(None))
    with cgutils.for_range(builder, points[0].nitems) as loop:
        first = builder.gep(theirs.data, [builder.add(builder.mul(loop.index, length), args[1])])
        lanes = builder.load(builder.bitcast(first, vector.as_pointer()), align=8)
        values = [builder.load(builder.gep(point.data, [loop.index])) for point in points]
        gap = gaps(lanes, *(_in_every_lane(builder, value, PLACES) for value in values))
        builder.store(_add_product(builder, builder.load(running), gap, gap), running)
        body = builder.block
    _forbid_unrolling(builder.module, body.terminator)
    within = builder.fcmp_unordered("<=", builder.load(running), _in_every_lane(builder, args[-1], PLACES))
    return builder.zext(builder.bitcast(within, ir.IntType(PLACES)), ir.IntType(64))


def _forbid_unrolling(module: Any, back_edge: Any) -> None:
    """Two features at once need more registers than there are."""
    option = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, option)  # LLVM wants a loop's metadata to start with itself
    back_edge.set_metadata("llvm.loop", loop)


def _as_vectors(builder: Any, array: Any) -> Any:
    return builder.bitcast(array.data, _VECTOR.as_pointer())


def _in_every_lane(builder: Any, value: Any, n_lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, n_lanes)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), n_lanes)(None))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    shape = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), vectors)


def _add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return _call(builder, "fmuladd", a, b, total)


def _add_square(builder: Any, total: Any, a: Any, b: Any) -> Any:
    gap = builder.fsub(b, a)
    return _add_product(builder, total, gap, gap)


def _add_gap(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return builder.fadd(total, _call(builder, "fabs", builder.fsub(b, a)))


def _keep_largest_gap(builder: Any, total: Any, a: Any, b: Any) -> Any:
    gap = _call(builder, "fabs", builder.fsub(b, a))
    return builder.select(builder.fcmp_ordered(">", gap, total), gap, total)


def _add_capped_gap(builder: Any, total: Any, a: Any, b: Any) -> Any:
    gap = _keep_largest_gap(builder, _ZEROS, a, b)  # 0 where a cell is missing
    return builder.fadd(total, builder.select(builder.fcmp_ordered("<", gap, _ONES), gap, _ONES))


sum_products = _over_features(_add_product)
sum_squared_gaps = _over_features(_add_square)
sum_gaps = _over_features(_add_gap)
sum_capped_gaps = _over_features(_add_capped_gap)
largest_gaps = _over_features(_keep_largest_gap)
