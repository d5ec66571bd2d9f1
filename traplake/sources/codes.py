"""Matching the sample codes in file names and tables to the sample sheet's."""

import re
from collections import defaultdict
from collections.abc import Iterable

from traplake.errors import Problem

SAMPLE_COLUMN_NAMES = (
    *("sample_code", "sample", "sample_id", "sample_name", "field_id", "code"),
    *("event_id", "event", "sample_no", "sample_number"),
)


def _loose(code: str) -> str:
    """A code without what spreadsheets and R change: case, leading zeros, an added X, punctuation."""
    code = re.sub(r"^x(?=\d)", "", code.strip().casefold())
    if re.fullmatch(r"\d+(\.0)?", code):
        return code.removesuffix(".0").lstrip("0")
    return re.sub(r"[\W_]", "_", code)


class SampleCodes:
    """The sheet's codes. With no sheet, every code is taken as it stands."""

    def __init__(self, codes: Iterable[str]) -> None:
        self.codes = frozenset(codes)
        self._alike: dict[str, list[str]] = defaultdict(list)
        for code in self.codes:
            self._alike[_loose(code)].append(code)

    @property
    def from_sheet(self) -> bool:
        return bool(self.codes)

    def match(self, text: str) -> str | None:
        """The sample that `text` names, or None if the sheet has no such sample, or several."""
        if not self.codes or text in self.codes:
            return text
        alike = self._alike.get(_loose(text), [])
        return alike[0] if len(alike) == 1 else None


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, cut short if there are many."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def unmatched(what: str, names: Iterable[str]) -> list[Problem]:
    """One warning for all the files or rows that match no sample; none if there are none."""
    names = sorted(set(names))
    remedy = "Correct the names, or add the samples to the sheet."
    message = f"{what} that match no sample in the sheet are not counted: {listed(names)}. {remedy}"
    return [Problem("warning", message)] if names else []
