"""Gaussian effects that add up along a tree, such as order + family + genus.

Every entry tells its leaf what it has seen, as a Gaussian message. In return it learns what all the
other entries expect of it, which is how expectation propagation shares strength among relatives.
"""

from collections.abc import Sequence

import numba
import numpy as np

from traplake.abundance.lineages import Floats, Integers

_DAMPING = 0.5
# How many well-observed nodes the prior spread of a level is worth.
_PRIOR_NODES = 5


class Effects:
    def __init__(
        self, nodes: Integers, leaf: Integers, spreads: Sequence[float], weight: float = 1.0
    ) -> None:
        """`nodes` holds a row of node numbers for each level, and `leaf` each entry's column in it.

        `spreads` are the standard deviations of the levels' effects. Messages count `weight` times.
        """
        sizes = nodes.max(1) + 1
        flat = nodes + (np.cumsum(sizes) - sizes + 1)[:, None]
        self._parent = np.zeros(sizes.sum() + 1, np.int64)
        self._parent[flat[1:]] = flat[:-1]
        self._level = np.repeat(np.arange(-1, len(sizes)), [1, *sizes])
        self._columns, self._leaf, self._weight = flat[-1], flat[-1][leaf], weight
        self._prior_spreads = self.spreads = np.array(spreads, float)
        self._fixed = np.zeros((2, len(self._parent)))
        self._evidence = np.zeros((2, len(sizes)))
        self.messages = np.zeros((2, len(leaf)))
        """Each entry's precision, and its precision times its mean."""
        self.expected = np.zeros((2, len(leaf)))
        """The mean and variance of each entry's effect, by the other entries."""

    def remember(self, messages: Floats) -> None:
        """Add earlier messages about the first columns of `nodes`."""
        for fixed, values in zip(self._fixed, messages, strict=True):
            np.add.at(fixed, self._columns[: len(values)], values)

    def pool(self, seen: Floats, other: "Effects") -> None:
        """Take in what the entries have seen of the sum of these effects and the other ones."""
        _subtract(seen, other.expected, self.messages)
        tree = self._parent, self._level, self.spreads**2, self._fixed.copy(), self._leaf
        self._evidence = _pool(*tree, self.messages, self._weight, self.expected)

    def learn_spreads(self) -> None:
        """One step towards the spreads with the greatest evidence (MacKay's update)."""
        squares, determined = self._evidence
        prior = _PRIOR_NODES * self._prior_spreads**2
        self.spreads = np.sqrt((squares + prior) / (determined + _PRIOR_NODES))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _pool(
    parent: Integers,
    level: Integers,
    variances: Floats,
    below: Floats,
    leaf: Integers,
    messages: Floats,
    weight: float,
    expected: Floats,
) -> Floats:
    """Pass messages up the tree and down again. Parents come before their children; node 0 is the root."""
    for entry in range(len(leaf)):
        below[0, leaf[entry]] += weight * messages[0, entry]
        below[1, leaf[entry]] += weight * messages[1, entry]
    for node in range(len(parent) - 1, 0, -1):
        passed = 1 / (1 + variances[level[node]] * below[0, node])
        below[0, parent[node]] += passed * below[0, node]
        below[1, parent[node]] += passed * below[1, node]
    mean, variance = np.zeros(len(parent)), np.zeros(len(parent))
    evidence = np.zeros((2, len(variances)))
    for node in range(1, len(parent)):
        own, precision, above = variances[level[node]], below[0, node], parent[node]
        passed = 1 / (1 + own * precision)
        effect = passed * own * (below[1, node] - precision * mean[above])
        mean[node] = mean[above] + effect
        variance[node] = passed * (passed * variance[above] + own)
        evidence[0, level[node]] += effect**2
        evidence[1, level[node]] += 1 - passed - own * (passed * precision) ** 2 * variance[above]
    for entry in range(len(leaf)):
        precision = 1 / variance[leaf[entry]]
        expected[1, entry] = 1 / (precision - weight * messages[0, entry])
        expected[0, entry] = expected[1, entry] * (
            precision * mean[leaf[entry]] - weight * messages[1, entry]
        )
    return evidence


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _subtract(seen: Floats, other: Floats, messages: Floats) -> None:
    for entry in range(seen.shape[1]):
        passed = 1 / (1 + seen[0, entry] * other[1, entry])
        messages[0, entry] = passed * seen[0, entry]
        messages[1, entry] = passed * (seen[1, entry] - seen[0, entry] * other[0, entry])


@numba.njit(cache=True, nogil=True, error_model="numpy")
def observe(seen: Floats, expected: Floats, slope: Floats, curvature: Floats) -> None:
    """Move the messages in `seen` towards those with this slope and negative curvature of log evidence."""
    for entry in range(len(slope)):
        mean, variance = expected[0, entry], expected[1, entry]
        # An entry that could be either of two things would send a negative precision.
        share = min(max(curvature[entry] * variance, 0.0), 0.99)
        precision = share / (1 - share) / variance
        weighted = slope[entry] * (1 + precision * variance) + precision * mean
        seen[0, entry] += _DAMPING * (precision - seen[0, entry])
        seen[1, entry] += _DAMPING * (weighted - seen[1, entry])
