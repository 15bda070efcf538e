"""A row of float32 factors held in vector registers, for numba.

Numba leaves loops as short as the number of factors scalar. These few operations spell the vectors out instead. Rows
are padded to a power of two, as LLVM makes other vectors several times slower. The width travels as the length of a
tuple, so each width compiles once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 8
CACHE_LINE = 64
ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
FAST = ("fast",)

intrinsic: Any = extending.intrinsic  # its annotations count the typing context, which callers do not pass


def zeros(n_rows: int, n_columns: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line, with the columns rounded up to a power of two."""
    width = max(1 << int(n_columns - 1).bit_length(), LANES)
    buffer = np.zeros(n_rows * width + CACHE_LINE, np.float32)
    return buffer[-buffer.ctypes.data % CACHE_LINE // buffer.itemsize :][: n_rows * width].reshape(n_rows, width)


def padded(matrix: np.ndarray) -> np.ndarray:
    """Copy into `zeros`."""
    rows = zeros(*matrix.shape)
    rows[:, : matrix.shape[1]] = matrix
    return rows


@njit(error_model="numpy", fastmath={"contract"})
def log(value: np.float32) -> np.float32:
    """Take the logarithm of a positive float32 in arithmetic that vectorises, as a call to the C library does not."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - ROOT_HALF_BITS) >> np.int32(23)
    mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)  # within a factor √2 of 1
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = ratio * ratio
    series = np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7)))
    return np.float32(np.int32(exponent)) * np.float32(np.log(2)) + ratio * series


class Row(types.Type):
    """The numba type of `width` floats in registers."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Row({width})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.VectorType(ir.FloatType(), row.width))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: ir.VectorType) -> Any:
    """Point at a row, given a C-ordered matrix and the row's number as the first two arguments."""
    first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    position = context.cast(builder, arguments[1], signature.args[1], types.intp)
    offset = builder.mul(position, position.type(vector.count))
    return builder.bitcast(builder.gep(first, [offset]), vector.as_pointer())


@intrinsic
def load(_: Any, matrix: Any, position: Any, width: Any) -> Any:
    """Read ``matrix[position]``, which is ``len(width)`` long."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, arguments, vector), align=4)

    return Row(len(width))(matrix, position, width), emit


@intrinsic
def store(_: Any, matrix: Any, position: Any, row: Any) -> Any:
    """Write ``matrix[position] = row``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, arguments[2].type), align=4)

    return types.void(matrix, position, row), emit


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, row: Any) -> Any:
    """Return ``total + scale * row``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, scale, row = arguments
        first = builder.insert_element(row.type(ir.Undefined), scale, cgutils.int32_t(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, row.type.count)(None))
        return builder.fadd(total, builder.fmul(everywhere, row, flags=FAST), flags=FAST)

    return total(total, types.float32, row), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """Return ``left @ right``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products, real = builder.fmul(*arguments, flags=FAST), ir.FloatType()
        name = f"llvm.vector.reduce.fadd.v{left.width}f32"
        add_up = cgutils.get_or_insert_function(builder.module, ir.FunctionType(real, [real, products.type]), name)
        return builder.call(add_up, [real(0), products], fastmath=FAST)

    return types.float32(left, right), emit
