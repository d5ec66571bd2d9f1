"""The model of how individuals give reads, fitted to sorted samples and inverted for the others.

    log reads       = log individuals + yield + noise, which falls with the number of individuals
    log individuals = commonness + noise; or there is none, and the reads are stray

Yield and commonness each add effects along the taxonomy, effects of the sample and of its taxa, and
traits. Because both are modelled, reads are believed as far as the calibration says that they can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import polars as pl

from traplake.abundance.catches import Catches, centred
from traplake.abundance.effects import Effects, observe
from traplake.abundance.lineages import LEVELS, Floats, branches
from traplake.abundance.posterior import STRAY_VARIANCE, Posterior, weigh_numbers
from traplake.abundance.tallies import Tallies

# Prior mean and standard deviation of each coefficient. Those named `noise` are log standard deviations.
PRIORS = {
    "length": (1.0, 0.5),
    "occupancy": (0.8, 0.4),
    "richness": (0.0, 0.3),
    "variants": (0.3, 0.3),
    "stray": (-2.0, 1.0),
    "behind_genus": (0.2, 0.3),
    "behind_family": (0.2, 0.3),
    "stray_shortfall": (1.5, 1.0),
    "shared_noise": (-0.7, 0.5),
    "individual_noise": (0.0, 0.5),
    "commonness_noise": (0.0, 0.3),
}
# Prior standard deviations of effects: by LEVELS, or by sample and its orders, families and genera.
SPREADS = {
    "yield": (0.1, 0.5, 0.8, 0.8, 0.5, 0.3, 0.7),
    "commonness": (0.1, 0.1, 0.3, 0.3, 0.3, 0.2, 0.4),
    "sample_yield": (3.0, 0.3, 0.3, 0.3),
    "sample_commonness": (2.0, 0.2, 0.3, 0.3),
}
_SIDES = ("yield", "commonness")
_MESSAGES = {side: [f"{side}_precision", f"{side}_weighted_mean"] for side in _SIDES}
LEARNT = pl.Schema(
    [(level, pl.String) for level in LEVELS]
    + [(name, pl.Float64) for side in _SIDES for name in _MESSAGES[side]]
)
_COMMONNESS_TRAITS = ("occupancy", "richness", "variants")
_STRAY_TRAITS = ("behind_genus", "behind_family")
_FIT_SWEEPS, _SETTLING_SWEEPS, _PREDICT_SWEEPS = 24, 3, 10
# Unsorted samples say something of yields too, since most clusters are single animals. But that rests on
# the model's form alone, so however many there are, together they count as this many sorted ones.
_UNSORTED_WORTH, _UNSORTED_WEIGHT = 2.5, 0.25
_USUAL_PER_CLUSTER = 3.0
# In `agreement`, families weigh alike once they have some entries, and a slope near 1 is as good as 1.
_FAMILY_ENTRIES, _FULL_AGREEMENT = 5, 0.8


@dataclass(frozen=True)
class Model:
    """Without arguments, the prior: a model that has seen no data."""

    coefficients: dict[str, float] = field(default_factory=lambda: {k: v[0] for k, v in PRIORS.items()})
    spreads: dict[str, tuple[float, ...]] = field(default_factory=lambda: dict(SPREADS))
    clusters: pl.DataFrame = field(default_factory=LEARNT.to_frame)
    """What the sorted samples said of each cluster, from which the effects of all ranks follow."""

    def fit(self, catches: Catches, truth: Tallies) -> "Model":
        """This model, updated by sorted samples."""
        if not len(catches):
            return self
        state = _Inference(self, catches, truth, 1.0)
        for sweep in range(_FIT_SWEEPS):
            posterior = state.sweep()
            if sweep >= _SETTLING_SWEEPS:
                state.learn(posterior)
        learnt = catches.clusters.select(LEVELS).with_columns(
            pl.Series(name, np.bincount(catches.cluster, values))
            for side in _SIDES
            for name, values in zip(_MESSAGES[side], state.effects[side].messages, strict=True)
        )
        spreads = {name: tuple(effects.spreads.tolist()) for name, effects in state.effects.items()}
        return Model(state.coefficients, spreads, pl.concat([self.clusters, learnt]))

    def predict(self, catches: Catches, counted: Tallies) -> tuple[Floats, Floats]:
        """Each entry's individuals, not yet held exactly to the counts, and their relative error."""
        samples = catches.relatives[0].max() + 1
        state = _Inference(self, catches, counted, min(_UNSORTED_WEIGHT, _UNSORTED_WORTH / samples))
        for _ in range(_PREDICT_SWEEPS):
            posterior = state.sweep()
        mean = posterior.mean + 1e-6
        # Near the median, which is nearer the truth on average than the mean of so skewed a posterior.
        typical = mean / np.sqrt(1 + posterior.variance / (mean + 1) ** 2)
        return typical, np.sqrt(posterior.variance) / mean

    def agreement(self, catches: Catches) -> float:
        """How far these yields show in the reads of another study, from 0.1 to 1. No truth is needed.

        Most clusters are one or a few animals, so a taxon's reads rise with its yield, if the study's
        extraction and primers favour the same taxa.
        """
        effects = _taxon_effects(self, catches, 1.0)["yield"]
        effects.pool(np.zeros((2, len(catches))), effects)
        family = branches(catches.clusters)[LEVELS.index("family")][catches.cluster]
        expected = centred(effects.expected[0], catches.sample)
        reads = np.log(catches.reads) - self.coefficients["length"] * catches.traits["length"]
        weighted = expected / (np.bincount(family)[family] + _FAMILY_ENTRIES)
        slope = (np.sum(weighted * centred(reads, catches.sample)) + 1) / (np.sum(weighted * expected) + 1)
        return float(np.clip(slope / _FULL_AGREEMENT, 0.1, 1).round(2))

    def discounted(self, agreement: float) -> "Model":
        """With the yields of taxa drawn in by this factor, and less sure."""
        precision, weighted_mean = map(pl.col, _MESSAGES["yield"])
        return replace(
            self, clusters=self.clusters.with_columns(precision * agreement**2, weighted_mean * agreement**3)
        )


def _taxon_effects(model: Model, catches: Catches, weight: float) -> dict[str, Effects]:
    """Each side's effects along one taxonomy of the model's clusters and the catches'."""
    nodes = branches(pl.concat([model.clusters.select(LEVELS), catches.clusters.select(LEVELS)]))
    leaf = len(model.clusters) + catches.cluster
    effects = {side: Effects(nodes, leaf, model.spreads[side], weight) for side in _SIDES}
    for side, names in _MESSAGES.items():
        effects[side].remember(model.clusters.select(names).to_numpy().T)
    return effects


class _Inference:
    """Expectation propagation over the entries, the four trees of effects and the groups' sums."""

    def __init__(self, model: Model, catches: Catches, tallies: Tallies, weight: float) -> None:
        sums = tallies.partition(catches)
        self._prior, self.coefficients = model.coefficients, dict(model.coefficients)
        self._traits, self._group = catches.traits, sums.group
        self.effects = _taxon_effects(model, catches, weight)
        # Starting from no precision at all, the samples' wide priors would throw the first sweeps far off.
        self._seen = {side: np.repeat([[0.1], [0.0]], len(catches), 1) for side in _SIDES}
        for side in _SIDES:
            within = Effects(catches.relatives, np.arange(len(catches)), model.spreads[f"sample_{side}"])
            self.effects[side].pool(self._seen[side], within)
            self.effects[f"sample_{side}"] = within

        counted, size = ~np.isnan(sums.total), np.bincount(sums.group)[sums.group]
        self._total = np.where(counted, sums.total, _USUAL_PER_CLUSTER * size)
        self._most = np.where(counted, sums.total, np.inf)
        # The sum of a lone entry must reach the nearest number of the grid.
        error = np.where(counted, np.where(size == 1, 0.12, 0.03) + 0.3 * sums.looseness, 1.0)
        self._total_variance = 0.02 + (error * self._total) ** 2
        self._shared = size > 1
        self._free = (self._total / size, self._total**2 + 1)

        # Samples' effects are taken from a first guess, so that neither depth nor size of catch matters.
        each = self._free[0] - centred(self._free[0], catches.sample)
        self._usual = np.log(np.maximum(each, 0.1)) - 1
        self._logs = centred(np.log(catches.reads), catches.sample) + np.maximum(self._usual, 0)

    def sweep(self) -> Posterior:
        for side in _SIDES:
            taxa, within = self.effects[side], self.effects[f"sample_{side}"]
            within.pool(self._seen[side], taxa)
            taxa.pool(self._seen[side], within)
        yields, commonness = (self.effects[s].expected + self.effects[f"sample_{s}"].expected for s in _SIDES)
        self._excess = self._logs - yields[0] - self._linear(["length"]), yields[1]
        self._stray_odds = np.exp(self.coefficients["stray"] + self._linear(_STRAY_TRAITS))
        entries = (
            *self._excess,
            self._usual + self._traits["year"] + commonness[0] + self._linear(_COMMONNESS_TRAITS),
            commonness[1] + self._variance("commonness_noise"),
            self._stray_odds,
            *self._wanted(),
            self._most,
        )
        noise = self._variance("shared_noise"), self._variance("individual_noise")
        posterior = weigh_numbers(entries, *noise, self.coefficients["stray_shortfall"])
        self._free = (posterior.free_mean, posterior.free_variance)
        observe(self._seen["yield"], yields, posterior.yield_slope, posterior.yield_curvature)
        observe(
            self._seen["commonness"], commonness, posterior.commonness_slope, posterior.commonness_curvature
        )
        return posterior

    def learn(self, posterior: Posterior) -> None:
        """Half a step of Fisher scoring for the coefficients, and a step for the spreads."""
        scores = self._scores(posterior)
        slopes = np.array([scores[name] for name in PRIORS])
        precision = np.array([spread for _, spread in PRIORS.values()]) ** -2.0
        now, prior = (
            np.array([given[name] for name in PRIORS]) for given in (self.coefficients, self._prior)
        )
        information = _products(slopes) + np.diag(precision)
        # Where no reads are stray, all scores are tiny, and their squares alone would allow huge steps.
        doubt = np.sqrt(self._stray_odds) / (1 + self._stray_odds)
        block = [list(PRIORS).index(name) for name in ("stray", *_STRAY_TRAITS)]
        terms = np.array([doubt, *(doubt * self._traits[name] for name in _STRAY_TRAITS)])
        information[np.ix_(block, block)] += _products(terms)
        step = np.linalg.solve(information, slopes.sum(1) - precision * (now - prior))
        step /= 2 * max(1, np.abs(step).max())
        self.coefficients = dict(zip(PRIORS, (now + step).tolist(), strict=True))
        for name, effects in self.effects.items():
            effects.learn_spreads()
            # How samples differ as wholes says nothing of the next study's samples.
            effects.spreads[0] = SPREADS[name][0]

    def _wanted(self) -> tuple[Floats, Floats]:
        """What the others of each entry's group leave of its sum, and the variance of that."""
        mean, variance = (np.bincount(self._group, own)[self._group] for own in self._free)
        gap = self._total - mean
        # All entries of a group move at once, so none may take a wide gap for its own to close.
        doubt = 0.1 * self._shared * gap**2
        return self._free[0] + gap, self._total_variance + variance - self._free[1] + doubt

    def _scores(self, posterior: Posterior) -> dict[str, Floats]:
        """The derivative of each entry's log evidence by each coefficient."""
        excess, variance = self._excess
        stray_precision = 1 / (variance + STRAY_VARIANCE)
        stray_pull = (excess + self.coefficients["stray_shortfall"]) * stray_precision
        stray = posterior.stray - self._stray_odds / (1 + self._stray_odds)
        reads = posterior.yield_slope**2 - posterior.yield_curvature
        reads -= posterior.stray * (stray_pull**2 - stray_precision)
        numbers = posterior.commonness_slope**2 - posterior.commonness_curvature
        return {
            "length": posterior.yield_slope * self._traits["length"],
            **{name: posterior.commonness_slope * self._traits[name] for name in _COMMONNESS_TRAITS},
            "stray": stray,
            **{name: stray * self._traits[name] for name in _STRAY_TRAITS},
            "stray_shortfall": -posterior.stray * stray_pull,
            "shared_noise": reads * self._variance("shared_noise"),
            "individual_noise": posterior.individual_slope * self._variance("individual_noise"),
            "commonness_noise": numbers * self._variance("commonness_noise"),
        }

    def _linear(self, names: Sequence[str]) -> Floats:
        return reduce(np.add, (self.coefficients[name] * self._traits[name] for name in names))

    def _variance(self, name: str) -> float:
        return float(np.exp(2 * self.coefficients[name]))


def _products(rows: Floats) -> Floats:
    # Not BLAS, whose sums depend on the number of cores.
    return np.einsum("in,jn->ij", rows, rows)
