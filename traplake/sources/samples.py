"""The study's samples: the sheet's, or else all that the other inputs name."""

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from traplake.errors import Problem
from traplake.lake.tables.samples import SAMPLES
from traplake.sources.codes import SampleCodes, listed, unmatched


def gather_samples(
    sheet: pl.DataFrame, evidence: Mapping[str, set[str]], sorted_codes: set[str], declared: bool | list[str]
) -> tuple[pl.DataFrame, list[Problem]]:
    """`evidence` holds the samples that have each kind of input, under its name in messages."""
    samples, problems = sheet, []
    if sheet.is_empty():
        named = sorted(sorted_codes.union(*evidence.values()))
        samples = SAMPLES.conform(pl.DataFrame({"sample_code": named}, schema={"sample_code": pl.String}))
        problems += _spelled_twice(named)
    codes = SampleCodes(samples["sample_code"])
    for kind, present in evidence.items():
        if present and (lacking := sorted(codes.codes - present)):
            message = f"{len(lacking):,} of {len(codes.codes):,} samples have no {kind}: {listed(lacking)}."
            problems.append(Problem("warning", message))

    matches = {} if isinstance(declared, bool) else {code: codes.match(code) for code in declared}
    problems += unmatched("Codes in samples.fully_sorted", (c for c, match in matches.items() if not match))
    implied = pl.col("sample_code").is_in([*sorted_codes, *filter(None, matches.values())])
    fully_sorted = pl.col("fully_sorted").fill_null(implied | (declared is True))
    return samples.with_columns(fully_sorted), problems


def _spelled_twice(codes: list[str]) -> list[Problem]:
    spellings = defaultdict(list)
    for code in codes:
        spellings[code.casefold()].append(code)
    remedy = "If they are one sample, rename the files or give a sample sheet."
    return [
        Problem("warning", f"Sample codes {' and '.join(alike)} differ only in case. {remedy}")
        for alike in spellings.values()
        if len(alike) > 1
    ]
