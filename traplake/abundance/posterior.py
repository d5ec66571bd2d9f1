"""How many individuals gave one cluster's reads in one sample: Bayes' rule on a grid of numbers."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np

from traplake.abundance.lineages import Floats
from traplake.lake.executor import core_count

_NUMBERS = np.array([0, 1, 2, 3, 4, *(5.4 * math.sqrt(2) ** np.arange(36))])
_LOGS = np.log(np.maximum(_NUMBERS, 1))
_ONE_OR_TWO = math.log(1.5)
_WIDTHS = np.diff([0, 0, _ONE_OR_TWO, *(_LOGS[2:-1] + _LOGS[3:]) / 2, _LOGS[-1]])
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_NEGLIGIBLE = -9.0
_BLOCK = 2**15
STRAY_VARIANCE = 2.25


class Posterior(NamedTuple):
    mean: Floats
    variance: Floats
    free_mean: Floats
    """The mean without the limit that the group's sum sets."""
    free_variance: Floats
    stray: Floats
    """The probability that there is no individual."""
    yield_slope: Floats
    """Derivatives of the log evidence follow. Curvatures have their sign reversed."""
    yield_curvature: Floats
    commonness_slope: Floats
    commonness_curvature: Floats
    individual_slope: Floats
    """Twice the derivative by the variance between individuals."""


def weigh_numbers(entries: Sequence[Floats], *constants: float) -> Posterior:
    """The posterior of every entry, on all cores. The arguments are those of `_weigh`."""
    size = len(entries[0])
    out = np.empty((len(Posterior._fields), size))

    def weigh_block(start: int) -> None:
        _weigh(*entries, *constants, out, start, min(start + _BLOCK, size))  # type: ignore[call-arg, arg-type]

    if size <= _BLOCK:
        weigh_block(0)
    else:
        with ThreadPoolExecutor(core_count()) as pool:
            list(pool.map(weigh_block, range(0, size, _BLOCK)))
    return Posterior(*out)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weigh(
    excess: Floats,
    excess_variance: Floats,
    commonness: Floats,
    commonness_variance: Floats,
    stray_odds: Floats,
    wanted: Floats,
    wanted_variance: Floats,
    most: Floats,
    shared_variance: float,
    individual_variance: float,
    stray_shortfall: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Fill some columns of `out` with the fields of a `Posterior`.

    `excess` is log reads less the log yield that is expected of one individual. The prior is log-normal
    around `commonness`, with everything below 1.5 counted as one. `wanted` is what the other entries of
    the group leave of its sum, which is at `most`.
    """
    for at in range(start, stop):
        spread, precision = math.sqrt(commonness_variance[at]), 1 / commonness_variance[at]
        free = free_first = free_second = total = 1e-300
        first = second = stray = read_slope = read_bend = prior_slope = prior_bend = individual = 0.0
        for step in range(len(_NUMBERS)):
            number = _NUMBERS[step]
            if number > 1.25 * most[at] + 0.7:
                break
            variance = shared_variance + individual_variance / max(number, 1.0) if step else STRAY_VARIANCE
            read_precision = 1 / (variance + excess_variance[at])
            residual = excess[at] - _LOGS[step] if step else excess[at] + stray_shortfall
            pull = residual * read_precision
            exponent = -0.5 * pull * residual
            if step == 0:
                prior, slope, bend = stray_odds[at], 0.0, 0.0
            elif step == 1:
                edge = (_ONE_OR_TWO - commonness[at]) / spread
                prior = 0.5 * math.erfc(-edge / math.sqrt(2)) + 1e-30
                slope = -math.exp(-0.5 * edge**2) / (_ROOT_TWO_PI * spread * prior)
                bend = slope * edge / spread
            else:
                slope = (_LOGS[step] - commonness[at]) * precision
                exponent -= 0.5 * slope * (_LOGS[step] - commonness[at])
                prior, bend = _WIDTHS[step] / (_ROOT_TWO_PI * spread), slope**2 - precision
            weight = prior * math.exp(exponent) * math.sqrt(read_precision)
            free += weight
            free_first += weight * number
            free_second += weight * number**2
            weight *= math.exp(-0.5 * (number - wanted[at]) ** 2 / wanted_variance[at])
            total += weight
            first += weight * number
            second += weight * number**2
            read_slope += weight * pull
            read_bend += weight * (pull**2 - read_precision)
            prior_slope += weight * slope
            prior_bend += weight * bend
            if step:
                individual += weight * (pull**2 - read_precision) / number
            else:
                stray = weight
            if step > 1 and exponent < _NEGLIGIBLE and weight < 1e-4 * total and slope > pull:
                break
        out[0, at] = first / total
        out[1, at] = max(second / total - out[0, at] ** 2, 0.0)
        out[2, at] = free_first / free
        out[3, at] = max(free_second / free - out[2, at] ** 2, 0.0)
        out[4, at] = stray / total
        out[5, at] = read_slope / total
        out[6, at] = out[5, at] ** 2 - read_bend / total
        out[7, at] = prior_slope / total
        out[8, at] = out[7, at] ** 2 - prior_bend / total
        out[9, at] = individual / total
