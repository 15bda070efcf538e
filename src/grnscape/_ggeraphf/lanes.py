"""A row of float32 factors held in vector registers, for numba.

Numba leaves loops as short as the number of factors scalar. These few operations spell the vectors out instead. Rows
are padded to a multiple of `LANES`, and the width travels as the length of a tuple, so each width compiles once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8
FAST = ("fast",)


def padded(matrix: np.ndarray) -> np.ndarray:
    """Copy to float32, with columns of zeros up to a multiple of `LANES`."""
    rows = np.zeros((len(matrix), -(-matrix.shape[1] // LANES) * LANES), np.float32)
    rows[:, : matrix.shape[1]] = matrix
    return rows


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
