"""Choosing the method: each is tried on sorted samples that its fit has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from traplake.abundance import sizes
from traplake.abundance.calibration import TRANSFORMS, Calibration
from traplake.abundance.catches import Catches
from traplake.abundance.evidence import Evidence, in_draw_order
from traplake.abundance.lineages import LEVELS, Flags, Floats, Integers, label, numbered
from traplake.abundance.model import Model
from traplake.abundance.rollup import Parts, Taxa, interval, roll_up
from traplake.abundance.scope import Scope, scope_of
from traplake.abundance.scores import COVERED, NAMED, sample_scores, summarise
from traplake.abundance.tallies import Tallies, only_totals
from traplake.errors import Problem
from traplake.lake.tables.abundance import HELD_OUT_ESTIMATES, METHOD_SCORES

MOST_VALIDATED = 40
# Up to this many samples or sites are left out one at a time; more are left out in a few groups.
_MOST_ALONE, _GROUPED_FOLDS = 12, 5
_FEWEST_TO_CHOOSE = 3
_MOST_UNREAD = 0.2
_SIZES = "+sizes"
_GROUPS = ["method", "left_out", "rank"]


@dataclass(frozen=True)
class Choice:
    calibration: Calibration
    folds: list[tuple[Flags, Calibration]] = field(default_factory=list)
    """Sorted samples, each with a fit that has not seen them."""
    scores: pl.DataFrame = field(default_factory=METHOD_SCORES.empty)
    held_out: pl.DataFrame = field(default_factory=HELD_OUT_ESTIMATES.empty)
    problems: list[Problem] = field(default_factory=list)


def choose(evidence: Evidence, given: Calibration, wanted: str = "auto") -> Choice:
    """The best of the methods that `wanted` allows. `given` is the default calibration or a saved one."""
    given = given.carried_to(evidence.catches)
    if (truth := _by_rank(evidence)).is_empty():
        return Choice(Calibration(wanted) if wanted in TRANSFORMS and wanted != given.method else given)
    trial = _Trial(evidence, given)
    estimates = pl.concat([trial.hold_out(scheme, truth) for scheme in trial.folds])
    held_out = _with_intervals(estimates)
    scores = summarise(sample_scores(held_out, _GROUPS), _GROUPS)

    # Ties go to the earlier method, and so do studies too small to tell methods apart.
    allowed = [m for m in trial.methods if wanted in ("auto", m if m in TRANSFORMS else "model")]
    errors = dict(scores.group_by("method").agg(pl.col("error").mean().round(6)).rows())
    enough = held_out["sample_code"].n_unique() >= _FEWEST_TO_CHOOSE
    method = min(allowed, key=lambda name: errors[name]) if enough else allowed[0]

    own = estimates.filter(method=method)
    calibration = trial.calibrate(method, _best_spread(own.filter(left_out=list(trial.folds)[-1])))
    # Folds of a part of the sorted samples would know less than the calibration does.
    whole = trial.validated.sum() == trial.sorted.sum()
    folds = [(fold, fits[method]) for fold, fits in trial.sample_fits if whole]
    scores = scores.with_columns(chosen=pl.col("method") == method)
    return Choice(calibration, folds, scores, held_out.filter(method=method), trial.problems)


class _Trial:
    def __init__(self, evidence: Evidence, given: Calibration) -> None:
        self._evidence, catches = evidence, evidence.catches
        self.sorted = ~np.isnan(evidence.sorted.totals)
        self._scope: Scope = scope_of(catches.take(self.sorted[catches.sample]), evidence.truth)
        self.problems: list[Problem] = []
        self._given = given if given.model else None
        if given.scope and given.scope.overlaps(self._scope):
            name = "default" if given.source == "default" else "given"
            message = f"The {name} calibration has seen some of this study's sorted samples, and is not used."
            self.problems.append(Problem("note", message))
            self._given = None

        unread = float(evidence.sorted.missed["count"].sum()) / self._scope.specimen_count
        if unread > _MOST_UNREAD:
            message = (
                f"{unread:.0%} of the sorted animals belong to taxa without reads in their sample. Estimates "
                "give such animals to other taxa. Check that sorted counts and DNA use the same names."
            )
            self.problems.append(Problem("warning", message))

        numbers = np.flatnonzero(self.sorted)
        drawn = numbers[
            in_draw_order(catches.samples["sample_code"].gather(numbers).to_list())[:MOST_VALIDATED]
        ]
        self.validated = np.isin(np.arange(len(self.sorted)), drawn)
        sites = numbered(catches.samples["site"].gather(drawn))
        self.folds = {"sample": self._folds(drawn, np.arange(len(drawn)))}
        if sites.any():
            self.folds["site"] = self._folds(drawn, sites)
        self.sample_fits: list[tuple[Flags, dict[str, Calibration]]] = []

        entries = self.validated[catches.sample]
        self._catches, self._truth = catches.take(entries), evidence.sorted.take(entries)
        models = ["updated_model", "model", given.method] if self._given else ["model"]
        with_masks = evidence.masks[self.validated].any(1).sum() > 1
        self.methods = [*models, *(name + _SIZES for name in models if with_masks), *reversed(TRANSFORMS)]

    def _folds(self, samples: Integers, fold: Integers) -> list[Flags]:
        fold = fold if fold.max() < _MOST_ALONE else fold % _GROUPED_FOLDS
        return [np.isin(np.arange(len(self.sorted)), samples[fold == number]) for number in np.unique(fold)]

    def calibrate(self, method: str, spread: float) -> Calibration:
        """A method fitted to all sorted samples."""
        catches, scope = self._evidence.catches, self._scope
        entries = self.sorted[catches.sample]
        fit = self._fit(method, catches.take(entries), self._evidence.sorted.take(entries))
        text = (
            f"Calibrated on {scope.sample_count:,} fully sorted sample(s) from {scope.site_count:,} site(s), "
            f"with {scope.specimen_count:,.0f} specimens."
        )
        fit = replace(fit, spread=fit.spread * spread)
        if self._given and method.startswith(self._given.method):
            return fit
        if self._given and method.startswith("updated"):
            scope = scope.joined(self._given.scope) if self._given.scope else scope
            text += f" It builds on an earlier calibration: {self._given.description}"
        return replace(fit, scope=scope, description=text, source="study")

    def _fit(self, method: str, catches: Catches, truth: Tallies) -> Calibration:
        name = method.removesuffix(_SIZES)
        if name in TRANSFORMS:
            return Calibration(name)
        if self._given and name == self._given.method:
            fit = self._given
        else:
            start = self._given.model if self._given and name == "updated_model" else None
            fit = Calibration(name, (start or Model()).fit(catches, truth))
        return self._with_sizes(fit, catches, truth) if name != method else fit

    def _with_sizes(self, fit: Calibration, catches: Catches, truth: Tallies) -> Calibration:
        numbers = truth.divide(catches, catches.reads**0.25)
        size = sizes.likely_sizes(catches.traits["length"], catches.sample, catches.reads, numbers)
        offsets = sizes.offsets(self._evidence.masks, catches.sample, size, numbers)
        known = offsets[np.isfinite(offsets)]
        return replace(
            fit, method=fit.method + _SIZES, size_offset=float(np.median(known)) if len(known) else None
        )

    def _predictions(self, scheme: str) -> Iterator[tuple[str, Flags, Floats, Floats]]:
        """For each fold and method: the fold's entries, their weights and their relative errors."""
        catches = self._catches
        totals = only_totals(catches, self._truth.totals)
        for fold in self.folds[scheme]:
            left_out = fold[catches.sample]
            seen = catches.take(~left_out), self._truth.take(~left_out)
            unseen, fits = catches.take(left_out), {}
            for method in (name for name in self.methods if not name.endswith(_SIZES)):
                fit = fits[method] = self._fit(method, *seen)
                weights, errors = fit.weigh(unseen, totals.take(left_out))
                yield method, left_out, unseen.shares(weights), errors * fit.spread
                if method + _SIZES in self.methods:
                    fit = fits[method + _SIZES] = self._with_sizes(fit, *seen)
                    weights = fit.with_sizes(unseen, self._evidence.masks, weights)
                    yield fit.method, left_out, unseen.shares(weights), errors * fit.spread
            if scheme == "sample":
                self.sample_fits.append((fold, fits))

    def hold_out(self, scheme: str, truth: pl.DataFrame) -> pl.DataFrame:
        """Every method's estimates, given the true totals, beside the truth at the ranks that it reaches."""
        catches, taxa = self._catches, Taxa(self._catches.clusters)
        found = {method: np.zeros((2, len(catches))) for method in self.methods}
        for method, entries, shares, errors in self._predictions(scheme):
            found[method][:, entries] = shares, shares * errors
        truth, frames = truth.filter(self.validated[truth["sample"]]), []
        for method, (shares, errors) in found.items():
            parts = Parts(
                catches.sample, catches.cluster, shares, errors, catches.sample, np.zeros(len(catches))
            )
            rolled = pl.concat(roll_up(parts, taxa, level) for level in LEVELS[1:])
            rolled = rolled.with_columns(taxa.frame.select("rank", "taxon")[rolled["taxon"]])
            frames.append(
                rolled.join(truth, on=["sample", "rank"], how="semi", maintain_order="left")
                .join(
                    truth,
                    on=["sample", "rank", "taxon"],
                    how="full",
                    coalesce=True,
                    maintain_order="left_right",
                )
                .with_columns(method=pl.lit(method))
            )
        frame = pl.concat(frames)
        total = pl.Series(self._truth.totals[frame["sample"]])
        return frame.select(
            "method",
            "rank",
            "taxon",
            left_out=pl.lit(scheme),
            sample_code=catches.samples["sample_code"].gather(frame["sample"]),
            true_count=pl.col("true_count").fill_null(0),
            estimate=pl.col("share").fill_null(0) * total,
            variance=pl.col("variance") * total**2,
            total=total,
        )


def _by_rank(evidence: Evidence) -> pl.DataFrame:
    """True counts at each rank at which the DNA has names, and most of a sample's animals have."""
    truth, frames = evidence.truth, []
    for level in (level for level in LEVELS[1:] if evidence.catches.clusters[level].count()):
        named = (pl.col("count") * pl.col(level).is_not_null()).sum().over("sample")
        frames.append(
            truth.filter(2 * named >= pl.col("count").sum().over("sample"), pl.col("count") > 0)
            .group_by("sample", rank=pl.lit(level), taxon=label(level), maintain_order=True)
            .agg(true_count=pl.col("count").sum())
        )
    return pl.concat(frames)


def _with_intervals(estimates: pl.DataFrame, spread: float = 1.0) -> pl.DataFrame:
    """A taxon without reads has no row in `abundance`, which counts as an interval from 0 to 0."""
    ends = interval(pl.col("estimate"), pl.col("variance") * spread**2, pl.col("total"))
    has_reads = pl.col("variance").is_not_null()
    return estimates.with_columns(
        **{name: pl.when(has_reads).then(end).otherwise(0.0) for name, end in ends.items()}
    )


def _best_spread(estimates: pl.DataFrame) -> float:
    """The factor on errors that covers 90% of the taxa above singletons; nearer 1 if they are few."""
    rows = estimates.filter(NAMED, pl.col("estimate") >= 2, pl.col("variance") > 1e-6)
    rows = rows.filter(rank="family") if "family" in rows["rank"] else rows
    factors = np.geomspace(0.5, 4, 28)
    enough = (f for f in factors if _with_intervals(rows, f).select(COVERED.sum()).item() >= 0.9 * len(rows))
    return float(next(enough, factors[-1]) ** (len(rows) / (len(rows) + 50)))
