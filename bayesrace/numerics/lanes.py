"""A Numba type that holds `WIDTH` doubles and computes on all of them at once.

Kernels written on it read like scalar code and always compile to SIMD instructions, whatever
LLVM's loop vectoriser would have made of them. Choose between values with `where`; branch only on
`any_lane`. Memory is a sequence of rows of `WIDTH` lanes: a contiguous float array, or an address.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
ROW_BYTES = 8 * WIDTH

type Lanes = Any
type Mask = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_MANTISSA_BITS = 52


class _VectorType(types.Type):
    def __init__(self, name: str, llvm_type: ir.Type) -> None:
        self.llvm_type = llvm_type
        super().__init__(name)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


_LANES, _MASK = _VectorType("Lanes", _DOUBLES), _VectorType("Mask", _BITS)


def _broadcast(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if isinstance(numba_type, _VectorType):
        return value
    scalar = context.cast(builder, value, numba_type, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `emit(builder, *vectors)` so that plain numbers among its arguments fill all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    return generate


def _binary(function: Any, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda left, right: result if operand in (left, right) else None

    vector, number = _VectorType, types.Number
    for pair in ((vector, vector), (vector, number), (number, vector)):
        lower_builtin(function, *pair)(_lowering(emit))


def _unary(function: Any, operand: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda x: operand if x == operand else None)
    lower_builtin(function, _VectorType)(_lowering(emit))


def _llvm_call(builder: Any, name: str, *values: Any) -> Any:
    function_type = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(values))
    symbol = f"llvm.{name}.v{WIDTH}f64"
    function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
    return builder.call(function, values)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # Fused multiply-add is the only liberty taken: infinities, NaN and order are all kept.
    return lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.fcmp_ordered(symbol, x, y)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _prefix in ("", "i"):
        _binary(getattr(operator, _prefix + _name), _LANES, _LANES, _arithmetic(_instruction))
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
for _name, _symbol in _COMPARISONS.items():
    _binary(getattr(operator, _name), _LANES, _MASK, _comparison(_symbol))
_binary(operator.and_, _MASK, _MASK, lambda builder, x, y: builder.and_(x, y))
_binary(operator.or_, _MASK, _MASK, lambda builder, x, y: builder.or_(x, y))
_unary(operator.invert, _MASK, lambda builder, x: builder.xor(x, _BITS([1] * WIDTH)))
_unary(operator.neg, _LANES, lambda builder, x: builder.fneg(x))
_unary(abs, _LANES, lambda builder, x: _llvm_call(builder, "fabs", x))

_intrinsic: Any = intrinsic


@_intrinsic
def full(typing_context: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _LANES(number), _lowering(lambda builder, x: x)


@_intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _LANES(mask, chosen, otherwise), _lowering(lambda builder, *xs: builder.select(*xs))


@_intrinsic
def any_lane(typing_context: Any, mask: Any) -> Any:
    def emit(builder: Any, bits: Any) -> Any:
        packed = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(bits, packed), packed(0))

    return types.boolean(mask), _lowering(emit)


@_intrinsic
def total(typing_context: Any, x: Any) -> Any:
    """The sum over lanes, in a fixed order."""

    def emit(builder: Any, vector: Any) -> Any:
        index = ir.IntType(32)
        step = WIDTH // 2
        while step:
            rotation = ir.VectorType(index, WIDTH)([(i + step) % WIDTH for i in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, rotation))
            step //= 2
        return builder.extract_element(vector, index(0))

    return types.float64(x), _lowering(emit)


@_intrinsic
def sqrt(typing_context: Any, x: Any) -> Any:
    return _LANES(x), _lowering(lambda builder, x: _llvm_call(builder, "sqrt", x))


@_intrinsic
def polynomial(typing_context: Any, x: Any, coefficients: Any) -> Any:
    """Evaluate a tuple of coefficients, lowest power first, as two interleaved Horner chains."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = [
            _broadcast(context, builder, term, types.float64)
            for term in cgutils.unpack_tuple(builder, values[1])
        ]
        square = builder.fmul(values[0], values[0])
        even, odd = terms[::2], terms[1::2]
        for chain in (even, odd):
            while len(chain) > 1:
                chain.append(_llvm_call(builder, "fmuladd", chain.pop(), square, chain.pop()))
        return _llvm_call(builder, "fmuladd", odd[0], values[0], even[0])

    return _LANES(x, coefficients), generate


@_intrinsic
def low_bits_as_exponent(typing_context: Any, x: Any) -> Any:
    """The double whose exponent field holds the lowest bits of `x`."""

    def emit(builder: Any, x: Any) -> Any:
        shifted = builder.shl(builder.bitcast(x, _INTEGERS), _INTEGERS([_MANTISSA_BITS] * WIDTH))
        return builder.bitcast(shifted, _DOUBLES)

    return _LANES(x), _lowering(emit)


@_intrinsic
def exponent_field(typing_context: Any, x: Any) -> Any:
    """The biased binary exponent of a positive double."""

    def emit(builder: Any, x: Any) -> Any:
        field = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS([_MANTISSA_BITS] * WIDTH))
        return builder.sitofp(builder.trunc(field, ir.VectorType(ir.IntType(32), WIDTH)), _DOUBLES)

    return _LANES(x), _lowering(emit)


@_intrinsic
def align_stack(typing_context: Any) -> Any:
    """Make the calling function spill lanes to whole cache lines, as LLVM otherwise does not."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            anchor = builder.alloca(ir.IntType(8))
        anchor.align = 64
        # An empty instruction that uses the anchor keeps it from being optimised away.
        builder.asm(ir.FunctionType(ir.VoidType(), [anchor.type]), "", "r", [anchor], True)
        return context.get_dummy_value()

    return types.void(), generate


def _row_pointer(context: Any, builder: Any, signature: Any, values: Any, offset: int = 0) -> Any:
    if isinstance(signature.args[0], types.Integer):
        rows = builder.inttoptr(values[0], _DOUBLES.as_pointer())
    else:
        array = context.make_array(signature.args[0])(context, builder, values[0])
        rows = builder.bitcast(array.data, _DOUBLES.as_pointer())
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(rows, [builder.add(row, row.type(offset))], inbounds=True)


@_intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, values), align=8)

    return _LANES(array, row), generate


@intrinsic(prefer_literal=True)
def _load_many(typing_context: Any, array: Any, row: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = [
            builder.load(_row_pointer(context, builder, signature, values, offset), align=8)
            for offset in range(count.literal_value)
        ]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(_LANES, count.literal_value)(array, row, count), generate


load_many: Any = _load_many


@_intrinsic
def store(typing_context: Any, array: Any, row: Any, value: Any) -> Any:
    """Write one row, or a tuple of consecutive rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(value, types.BaseTuple):
            rows = cgutils.unpack_tuple(builder, values[2])
        else:
            rows = [_broadcast(context, builder, values[2], value)]
        for offset, vector in enumerate(rows):
            builder.store(
                vector, _row_pointer(context, builder, signature, values, offset), align=8
            )
        return context.get_dummy_value()

    return types.void(array, row, value), generate
