"""The weighted Gram matrix XᵀWX, which gives both the least-squares factor and the Hessian of the log loss.

For a tall, narrow table BLAS spends as long on copies as on arithmetic. There a kernel centres a few rows at a time in
the L1 cache, and multiplies them in tiles that stay in the vector registers.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, aligned_zeros
from haogua.algorithms.runtime.intrinsics import intrinsic, prefetch
from haogua.algorithms.runtime.jit import kernel, unsigned

CELLS_PER_CACHE_LINE = 8
"""How many float64 values a cache line holds."""
MAX_TILED_WIDTH = 96
"""BLAS does as well with more columns."""

# Below this a fit takes less time than loading a kernel.
_CELLS_WORTH_A_KERNEL = 2**21
_ROWS_PER_CHUNK = 64
_TILE_HEIGHT, _TILE_WIDTH = 4, 8


class WeightedDesign(NamedTuple):
    """The columns 1, `(matrix - centre) * scaling` and `last`, with each row times the square root of its weight."""

    matrix: Floats
    centre: Floats
    scaling: Floats
    last: Floats
    weights: Floats

    def to_array(self) -> Floats:
        block = np.empty((len(self.matrix), len(self.centre) + 2))
        block[:, 0], block[:, -1] = 1, self.last
        np.subtract(self.matrix, self.centre, out=block[:, 1:-1])
        if (self.scaling != 1).any():
            block[:, 1:-1] *= self.scaling
        if (self.weights != 1).any():
            block *= np.sqrt(self.weights)[:, None]
        return block

    def gram(self, *, compiled: bool) -> Floats:
        width = len(self.centre) + 2
        if not compiled or width > MAX_TILED_WIDTH:
            block = self.to_array()
            return block.T @ block
        padded = -(-width // _TILE_WIDTH) * _TILE_WIDTH
        chunk, sums = aligned_zeros((_ROWS_PER_CHUNK, padded), np.float64), np.zeros((padded, padded))
        _add_gram(WeightedDesign(*map(read_only, self)), chunk, sums)
        return sums[:width, :width]


def is_worth_a_kernel(matrix: Floats) -> bool:
    return matrix.size >= _CELLS_WORTH_A_KERNEL


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous, read-only view or copy, since Numba compiles a kernel again for each other kind of array."""
    view = array.view() if array.flags.c_contiguous and array.flags.aligned else array.copy()
    view.flags.writeable = False
    return view


@kernel
def _add_gram(columns: WeightedDesign, chunk: Floats, sums: Floats) -> None:
    matrix, centre, scaling, last, weights = columns
    n_columns, n_strips = len(centre), len(sums) // _TILE_WIDTH
    lines_per_tile = 1 + len(chunk) * n_columns // CELLS_PER_CACHE_LINE // (n_strips * (n_strips + 1))
    for start in range(0, len(matrix), len(chunk)):
        n_rows = min(len(chunk), len(matrix) - start)
        for place in range(n_rows):
            row, own = unsigned(start + place), unsigned(place)
            root = np.sqrt(weights[row])
            chunk[own, 0], chunk[own, unsigned(n_columns + 1)] = root, root * last[row]
            for column in range(n_columns):
                chunk[own, unsigned(column + 1)] = (matrix[row, column] - centre[column]) * scaling[column] * root
        ahead = (start + n_rows) * n_columns
        for left in range(0, len(sums), _TILE_WIDTH):
            for top in range(0, min(left + _TILE_WIDTH, n_columns + 2), _TILE_HEIGHT):
                for _ in range(lines_per_tile):  # prefetch the next chunk while this one is multiplied
                    prefetch(matrix, ahead)
                    ahead += CELLS_PER_CACHE_LINE
                _add_tile(chunk, n_rows, top, left, sums)
    for first in range(len(sums)):
        for second in range(first):
            sums[first, second] = sums[second, first]


@intrinsic
def _add_tile(typing_context: Any, chunk: Any, n_rows: Any, top: Any, left: Any, sums: Any) -> Any:
    """`sums[top:top + 4, left:left + 8] += chunk[:n_rows, top:top + 4].T @ chunk[:n_rows, left:left + 8]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows, out = (context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 4))
        width, (n_rows, top, left) = builder.extract_value(rows.shape, 1), args[1:4]
        vector, int32 = ir.VectorType(ir.DoubleType(), _TILE_WIDTH), ir.IntType(32)
        shape, first_lane = ir.FunctionType(vector, [vector] * 3), ir.VectorType(int32, _TILE_WIDTH)(None)
        multiply_add = cgutils.get_or_insert_function(builder.module, shape, f"llvm.fmuladd.v{_TILE_WIDTH}f64")

        def cell(array: Any, row: Any, column: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(row, width), column)])

        def strip(array: Any, row: Any) -> Any:
            return builder.bitcast(cell(array, row, left), vector.as_pointer())

        columns = [builder.add(top, top.type(step)) for step in range(_TILE_HEIGHT)]
        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in columns]
        with cgutils.for_range(builder, n_rows) as loop:
            theirs = builder.load(strip(rows, loop.index), align=8)
            for column, total in zip(columns, totals, strict=True):
                own = builder.insert_element(vector(None), builder.load(cell(rows, loop.index, column)), int32(0))
                own = builder.shuffle_vector(own, own, first_lane)
                builder.store(builder.call(multiply_add, [own, theirs, builder.load(total)]), total)
        for column, total in zip(columns, totals, strict=True):
            address = strip(out, column)
            builder.store(builder.fadd(builder.load(address, align=8), builder.load(total)), address, align=8)

    return types.void(chunk, types.int64, types.int64, types.int64, sums), build
