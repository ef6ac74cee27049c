"""An angle as a whole number of quarter turns, and a rest of at most about pi / 4."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from mlir.dialects import vector

from mlirops.emit import control, types
from mlirops.emit.functions.constants import HALF_PI
from mlirops.emit.functions.floats import fma, format_of, nearest_whole, to_raw, unless_rare
from mlirops.emit.scalar import Scalar, select

_WINDOW_WORDS = 3  # for the angle's own bits, the most that can cancel, and the result's


def _huge_exponent(angle: Scalar) -> int:
    """Below this power of two, the rounding of 2 / pi moves the rest by less than 1%."""
    return format_of(angle).fraction_bits - 6


def _is_huge(angle: Scalar) -> Scalar:
    return angle >= 2.0 ** _huge_exponent(angle)


def reduce(angle: Scalar) -> Sequence[Scalar]:
    """The turns, of which only the low two bits count, and the rest. `angle` is not negative.

    It calls no function and touches no memory, so CSE can merge two reductions of one angle.
    """
    n, turns = nearest_whole(angle, 2 / math.pi)
    rest = angle
    for part in format_of(angle).split(HALF_PI, 3):
        rest = fma(n, -part, rest)
    reduced: Sequence[Scalar] = unless_rare(
        _is_huge(angle),
        [turns, rest],
        lambda: _redo_huge_lanes(angle, turns, rest) if angle.lanes else _reduce_huge(angle),
    )
    return reduced


def _redo_huge_lanes(angles: Scalar, *reduced: Scalar) -> Sequence[Scalar]:
    """Reduces the huge lanes again in a loop, whose code is as small for 64 lanes as for one."""
    assert angles.lanes is not None
    at_run_time = [types.DYNAMIC]

    def visit(lane: Scalar, *so_far: Scalar) -> Sequence[Scalar]:
        angle = Scalar(vector.extract(angles.value, [lane.value], at_run_time))

        def redo() -> list[Scalar]:
            return [
                Scalar(vector.insert(part.value, whole.value, [lane.value], at_run_time))
                for part, whole in zip(_reduce_huge(angle), so_far)
            ]

        updated: Sequence[Scalar] = control.branch(_is_huge(angle), redo, lambda: so_far)
        return updated

    redone: Sequence[Scalar] = control.fold(0, angles.lanes, reduced, visit)
    return redone


def _window(angle: Scalar) -> list[Scalar]:
    """The words of 2 / pi that matter for an angle's exponent, highest first.

    Higher bits only add full turns. Selects stand in for a table, which would need memory.
    """
    form, width, lowest = format_of(angle), angle.bits, _huge_exponent(angle)
    start = (to_raw(angle).as_unsigned() >> form.fraction_bits) - (form.bias + lowest)
    choices = (form.bias + 1) // width
    count = choices + _WINDOW_WORDS
    # Scaled so that, for the lowest exponent, the top two bits of a product are the turns.
    digits = int(2 ** (lowest - form.fraction_bits + count * width - 2) / HALF_PI)
    words = [start.like((digits >> width * n) % 2**width) for n in reversed(range(count))]
    while choices := choices // 2:
        skips = (start & choices * width).ne(0)
        words = [select(skips, later, word) for word, later in zip(words, words[choices:])]
    shift = start & width - 1
    return [high << shift | low >> 1 >> width - 1 - shift for high, low in pairwise(words)]


def _reduce_huge(angle: Scalar) -> Sequence[Scalar]:
    """Payne and Hanek's method: multiplies by 2 / pi in fixed point, modulo four turns."""
    form, width, real = format_of(angle), angle.bits, angle.type
    word, double_word = types.integer(width), types.integer(2 * width)

    def widen(number: Scalar) -> Scalar:
        return number.to(word, unsigned=True).to(double_word, unsigned=True)

    leading_one = 1 << form.fraction_bits
    significand = widen(to_raw(angle) & leading_one - 1 | leading_one)
    high, middle, low = (significand * widen(each) for each in _window(angle))
    product = (high << width) + middle + (low >> width)
    # Read as signed, the fraction is the distance from the nearest turn.
    fraction = (product << 2).as_unsigned(False)
    past_half = fraction < 0
    turns = (product >> 2 * width - 2).to(word) + past_half.to(word)

    distance, quarter_pi = abs(fraction).as_unsigned(), int(HALF_PI * 2 ** (width - 1))
    radians = (distance >> width) * quarter_pi + (widen(distance) * quarter_pi >> width)
    upper, lower = (half.to(word, unsigned=True).to(real) for half in (radians >> width, radians))
    rest = fma(lower, 2.0**-width, upper) * 2.0 ** (1 - width)
    return [turns, select(angle < math.inf, select(past_half, -rest, rest), math.nan)]
