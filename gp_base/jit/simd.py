"""512-bit SIMD vectors: 8 floats or words, 16 genes or 64 bytes.

The lane count is the same on every processor, so sums are identical; LLVM splits a vector that is wider than the
hardware's registers. `+ - * /` apply to floats and `& | ^` to words. A scalar right operand is broadcast.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
GENE_LANES = 16
BYTE_LANES = 64
INDEX = ir.IntType(32)
WORD = ir.IntType(64)


class SimdVector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 512 // dtype.bitwidth
        super().__init__(f"simd_vector({dtype})")


@register_model(SimdVector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        super().__init__(
            manager, vector_type, ir.VectorType(manager.lookup(vector_type.dtype).get_value_type(), vector_type.count)
        )


WordVector = Annotated[Any, SimdVector(types.int64)]  # for the signatures of `inline` functions


def _make_definition(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, signature, args: emit(builder, *args)


def _emit_splat(builder: Any, value: Any, count: int) -> Any:
    zero_vector = ir.VectorType(value.type, count)(None)
    return builder.shuffle_vector(
        builder.insert_element(zero_vector, value, INDEX(0)), zero_vector, ir.VectorType(INDEX, count)(0)
    )


def get_vector_pointer(context: Any, builder: Any, array_type: Any, array: Any, start: Any, count: int = 0) -> Any:
    """Return a vector pointer to `array[start : start + count]`. The default `count` is one SimdVector."""
    count = count or SimdVector(array_type.dtype).count
    native_array = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for index in start, builder.add(start, WORD(count - 1)):
            cgutils.do_boundscheck(context, builder, index, builder.extract_value(native_array.shape, 0))
    vector_type = ir.VectorType(context.get_value_type(array_type.dtype), count)
    return builder.bitcast(builder.gep(native_array.data, [start]), vector_type.as_pointer())


@intrinsic
def load_vector(_: Any, array: Any, start: Any) -> Any:
    """Load the vector that begins at `array[start]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(get_vector_pointer(context, builder, array, *args), align=array.dtype.bitwidth // 8)

    return SimdVector(array.dtype)(array, types.int64), generate


@intrinsic
def store_vector(_: Any, array: Any, start: Any, operand: Any) -> Any:
    """Store the vector `operand` from `array[start]` onwards."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], get_vector_pointer(context, builder, array, *args[:2]), align=array.dtype.bitwidth // 8)

    return types.none(array, types.int64, SimdVector(array.dtype)), generate


@intrinsic
def broadcast_scalar(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    vector_type = SimdVector(types.unliteral(value))
    return _make_definition(
        vector_type(vector_type.dtype), lambda builder, value: _emit_splat(builder, value, vector_type.count)
    )


def _define_operator(function: Any, instruction: str) -> None:
    @type_callable(function)
    def make_typer(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, SimdVector) else None

    @lower_builtin(function, SimdVector, types.Any)
    def lower_operator(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type, right_type = signature.args
        left, right = args
        if not isinstance(right_type, SimdVector):
            right = _emit_splat(builder, context.cast(builder, right, right_type, vector_type.dtype), vector_type.count)
        return getattr(builder, instruction)(left, right)


for _function, _instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
}.items():
    _define_operator(_function, _instruction)


def _call_llvm_intrinsic(builder: Any, name: str, vector: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector.type, [vector.type]), name)
    return builder.call(function, [vector])


def _emit_max(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_reduction(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Reduce `vector` with `combine`, upper half with lower half, in the same order on every processor."""
    for half in 4, 2, 1:
        shuffle_mask = ir.VectorType(INDEX, LANES)([(lane + half) % LANES for lane in range(LANES)])
        vector = combine(vector, builder.shuffle_vector(vector, vector, shuffle_mask))
    return builder.extract_element(vector, INDEX(0))


@intrinsic
def compute_lane_abs(_: Any, operand: Any) -> Any:
    return _make_definition(
        operand(operand), lambda builder, vector: _call_llvm_intrinsic(builder, "llvm.fabs.v8f64", vector)
    )


@intrinsic
def compute_lane_max(_: Any, a: Any, b: Any) -> Any:
    return _make_definition(a(a, b), _emit_max)


@intrinsic
def compute_lane_min(_: Any, a: Any, b: Any) -> Any:
    return _make_definition(a(a, b), lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def reduce_sum(_: Any, operand: Any) -> Any:
    return _make_definition(
        types.float64(operand), lambda builder, vector: _emit_reduction(builder, vector, builder.fadd)
    )


@intrinsic
def reduce_max(_: Any, operand: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        return _emit_reduction(builder, vector, lambda a, b: _emit_max(builder, a, b))

    return _make_definition(types.float64(operand), emit)


@intrinsic
def count_ones(_: Any, operand: Any) -> Any:
    """Return the number of set bits in all lanes of `operand`."""

    def emit(builder: Any, vector: Any) -> Any:
        return _emit_reduction(builder, _call_llvm_intrinsic(builder, "llvm.ctpop.v8i64", vector), builder.add)

    return _make_definition(types.int64(operand), emit)


@intrinsic
def mask_lanes(_: Any, operand: Any, count: Any) -> Any:
    """Return `operand` with the lanes from index `count` onwards set to zero."""

    def emit(builder: Any, vector: Any, count: Any) -> Any:
        lane_indices = ir.VectorType(WORD, LANES)(list(range(LANES)))
        is_kept = builder.icmp_signed("<", lane_indices, _emit_splat(builder, count, LANES))
        return builder.select(is_kept, vector, vector.type(None))

    return _make_definition(operand(operand, types.int64), emit)


@intrinsic
def compare_lanes(_: Any, a: Any, b: Any) -> Any:
    """Return a bitmask of the lanes in which `a` and `b` differ."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.zext(builder.bitcast(builder.icmp_signed("!=", left, right), ir.IntType(a.count)), WORD)

    return _make_definition(types.int64(a, b), emit)


@intrinsic
def blend_lanes(_: Any, bits: Any, if_set: Any, if_clear: Any) -> Any:
    """Take lane i from `if_set` if bit i of `bits` is set, otherwise from `if_clear`."""

    def emit(builder: Any, bits: Any, a: Any, b: Any) -> Any:
        count = if_set.count
        mask = builder.bitcast(builder.trunc(bits, ir.IntType(count)), ir.VectorType(ir.IntType(1), count))
        # The barrier stops LLVM from merging a load, this blend and a store into a masked store, which is slow on AMD.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return builder.select(mask, a, b)

    return _make_definition(if_set(types.int64, if_set, if_clear), emit)
