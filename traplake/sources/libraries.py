"""Each library's sample, replicate, run and plate, and whether it is a control."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from traplake.errors import Problem
from traplake.sources.codes import SampleCodes, listed, unmatched
from traplake.sources.fastq_names import Library

_REPLICATE = re.compile(r"[._ -](?:rep|replicate|pcr)[._ -]?0*(\d+|[a-z])(?![a-z\d])", re.IGNORECASE)
_RUN = re.compile(r"[._ -](run[._ -]?\d+)(?![a-z\d])", re.IGNORECASE)
_PLATE = re.compile(r"(?:^|[._ -])plate[._ -]?0*(\d+|[a-z])(?![a-z\d])", re.IGNORECASE)
_SAMPLE_NUMBER = re.compile(r"_S\d+$")
_SHORT_ENDING = re.compile(r"(.+)[._ -](\d|[a-z])", re.IGNORECASE)


def _words(*words: str) -> re.Pattern[str]:
    kinds = "(?:pcr|dna|ext|extr|extraction|lysis|field|lab|ctrl|control|community)?"
    return re.compile(rf"(?<![a-z]){kinds}(?:{'|'.join(words)}){kinds}(?![a-z])", re.IGNORECASE)


_BLANK = _words("blank", "ntc", r"neg(?:ative)?[._ -]?(?:ctrl|control)")
# These could also be a site or a treatment, so a sample sheet that lists the code overrules them.
_PERHAPS_BLANK = _words("neg", "negative", "h2o", r"(?:pcr|extraction)[._ -]?(?:ctrl|control)")
_PERHAPS_MOCK = _words("mock", "positive", r"pos[._ -]?(?:ctrl|control)")


def identify(libraries: Sequence[Library], codes: SampleCodes) -> None:
    """Fill in what the libraries' names and folders suggest."""
    for library in libraries:
        label = library.label
        library.sample_code, library.replicate = _sample(label, codes)
        library.plate = _first(_PLATE, label) or _first(_PLATE, library.folder.replace("/", "_"))
        is_listed = codes.from_sheet and library.sample_code is not None
        if _BLANK.search(label) or (_PERHAPS_BLANK.search(label) and not is_listed):
            library.control = "blank"
        elif _PERHAPS_MOCK.search(label) and not is_listed:
            library.control = "mock"
    runs = _runs(libraries)
    for library in libraries:
        library.run = _first(_RUN, library.label) or runs[library.folder]


def _first(pattern: re.Pattern[str], text: str) -> str | None:
    return match[1] if (match := pattern.search(text)) else None


def _sample(label: str, codes: SampleCodes) -> tuple[str | None, str | None]:
    """The sample and replicate. Only with a sheet to confirm it is more cut from a label than those."""
    bare = _RUN.sub("", _REPLICATE.sub("", label))
    replicate = _first(_REPLICATE, label)
    if not codes.from_sheet:
        return bare, replicate
    shorter = _SAMPLE_NUMBER.sub("", _PLATE.sub("", bare))
    readings = [(label, None), (bare, replicate), (shorter, replicate)]
    if ending := _SHORT_ENDING.fullmatch(shorter):
        readings.append((ending[1], replicate or ending[2]))
    return next(((code, rep) for text, rep in readings if (code := codes.match(text))), (None, replicate))


def _runs(libraries: Sequence[Library]) -> dict[str, str | None]:
    """A folder is a run, unless it is one library's or one sample's own, as BaseSpace and ENA make them."""
    labels = defaultdict(set)
    for library in libraries:
        labels[library.folder].add(_REPLICATE.sub("", library.label))

    def run(folder: str) -> str:
        parent, name = posixpath.split(folder)
        label, *others = labels[folder]
        own = not others and re.match(
            rf"{re.escape(label)}(?![a-zA-Z\d])|[EDS]RR\d", name.removeprefix("Sample_")
        )
        return parent if own else folder

    return {folder: run(folder) or None for folder in labels}


def usable(libraries: Sequence[Library], what: str) -> tuple[list[Library], list[Problem]]:
    """The libraries that are a sample's or a control, and what there is to say of them all."""
    kept = [library for library in libraries if library.control or library.sample_code]
    problems = unmatched(what, (each.name for each in libraries if not (each.control or each.sample_code)))
    for library in kept:
        if library.control:
            library.sample_code = None
        if library.problem:
            problems.append(Problem("error", library.problem, library.sample_code))
    for control in ("blank", "mock"):
        if names := [library.name for library in kept if library.control == control]:
            message = f"Taken as {control} controls: {listed(names)}. A library sheet can say otherwise."
            problems.append(Problem("note", message))
    return kept, problems


def what_is_summed(libraries: Sequence[Library]) -> list[Problem]:
    by_sample = defaultdict(list)
    for library in libraries:
        if library.sample_code:
            by_sample[library.sample_code].append(library.name)
    return [
        Problem("note", f"{code}: {len(names)} libraries are summed: {listed(names)}.", code)
        for code, names in sorted(by_sample.items())
        if len(names) > 1
    ]
