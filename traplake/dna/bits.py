"""What the compiled kernels are built from: operations on 64 bytes, or 64 bases, at a time.

A sequence is held as planes of bits, one bit a base, first base lowest. Two planes spell the base
(A 00, C 01, T 10, G 11: bits 1 and 2 of its ASCII code, so the high bit complements it). A third
marks the bases that are doubtful. Every word is an int64, since Numba makes a float of an int64 and
a uint64. An array that is read 64 bytes at a time ends in PADDING spare bytes.
"""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

LOW, HIGH, DOUBT = 0, 1, 2
LETTERS = "ACTG"
PADDING = 128

# Kernels are handed all their arrays. Without reference counts they run faster and compile sooner.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Numba's type stubs lack these options, and count an intrinsic's context among its arguments.
_njit: Any = numba.njit
intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic
inline: Callable[[Callable[..., Any]], Any] = _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)

unsigned: Any = numba.uint32
"""An index of this type spares the check for counting from the end."""

_WORD = ir.IntType(64)
_BYTE = ir.IntType(8)
_BYTES = ir.VectorType(_BYTE, 64)
_INT = numba.int64


class _Cache(FunctionCache):
    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba watches only a kernel's own file, but the helpers that it imports are compiled into it.
        helpers = [each.py_func for each in self._py_func.__globals__.values() if is_jitted(each)]
        sources = sorted({__file__, *map(inspect.getfile, helpers)})
        return super()._index_key(sig, codegen), *(zlib.crc32(Path(at).read_bytes()) for at in sources)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba first loads its whole compiler, and SciPy with it. That takes longer than a small
        # study's reads do, and code without reference counts needs none of it.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile at first use, without the GIL. The code is kept beside the module, or in the user's cache."""
    compiled = _njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return compiled


def _on_words(count: int, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return _INT(*[_INT] * count), lambda context, builder, signature, values: emit(builder, *values)


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    return _on_words(1, lambda builder, word: builder.ctpop(word))


@intrinsic
def lowest_one(_: Any, word: Any) -> Any:
    """The place of the lowest set bit; 64 if there is none."""
    return _on_words(1, lambda builder, word: builder.cttz(word, ir.IntType(1)(0)))


@intrinsic
def mirrored(_: Any, word: Any) -> Any:
    return _on_words(1, lambda builder, word: builder.bitreverse(word))


@intrinsic
def straddle(_: Any, low: Any, high: Any, shift: Any) -> Any:
    """The 64 bits that start `shift` (modulo 64) into two neighbouring words."""

    def emit(builder: Any, low: Any, high: Any, shift: Any) -> Any:
        funnel = builder.module.declare_intrinsic("llvm.fshr", [_WORD], ir.FunctionType(_WORD, [_WORD] * 3))
        return builder.call(funnel, [high, low, shift])

    return _on_words(3, emit)


@intrinsic
def first_bits(_: Any, count: Any) -> Any:
    """A word with its lowest `count` bits set, for any count."""

    def emit(builder: Any, count: Any) -> Any:
        some = builder.not_(builder.shl(_WORD(-1), builder.and_(count, _WORD(63))))
        some = builder.select(builder.icmp_signed(">", count, _WORD(0)), some, _WORD(0))
        return builder.select(builder.icmp_signed("<", count, _WORD(64)), some, _WORD(-1))

    return _on_words(1, emit)


def _load(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.load(builder.bitcast(start, _BYTES.as_pointer()), align=1)


def _repeated(builder: Any, word: Any) -> Any:
    first = builder.insert_element(_BYTES(ir.Undefined), builder.trunc(word, _BYTE), ir.IntType(32)(0))
    return builder.shuffle_vector(first, _BYTES(ir.Undefined), ir.VectorType(ir.IntType(32), 64)(None))


@intrinsic
def bytes_matching(_: Any, array: Any, at: Any, mask: Any, value: Any) -> Any:
    """A bit for each of the 64 bytes from `at`: whether its bits under `mask` are `value`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        masked = builder.and_(_load(context, builder, array, *values[:2]), _repeated(builder, values[2]))
        return builder.bitcast(builder.icmp_unsigned("==", masked, _repeated(builder, values[3])), _WORD)

    return _INT(array, _INT, _INT, _INT), emit


@intrinsic
def bytes_below(_: Any, array: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = _load(context, builder, array, *values[:2])
        return builder.bitcast(builder.icmp_unsigned("<", loaded, _repeated(builder, values[2])), _WORD)

    return _INT(array, _INT, _INT), emit


@intrinsic
def bytes_differing(_: Any, one: Any, at: Any, other: Any, other_at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = _load(context, builder, one, *values[:2]), _load(context, builder, other, *values[2:])
        return builder.bitcast(builder.icmp_unsigned("!=", *pair), _WORD)

    return _INT(one, _INT, other, _INT), emit
