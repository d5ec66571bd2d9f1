"""Which FASTQ files make a library, going by their names."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from traplake.errors import Problem
from traplake.sources.codes import listed

SUFFIXES = tuple(f".{kind}{packing}" for kind in ("fastq", "fq") for packing in ("", ".gz", ".bz2", ".xz"))

_SUFFIX = re.compile(r"\.(fastq|fq)(\.\w+)?$", re.IGNORECASE)
_STAGE = r"(?:[._-](?:trim|trimmed|cut|cutadapt|filt|filtered|clean|raw|paired|val_[12]))*"
_NAMES = [
    re.compile(pattern + _STAGE, re.IGNORECASE)
    for pattern in (
        r"(?P<label>.+?)(?P<number>_S\d+)(?P<lane>_L\d{3})?_(?P<mate>[RI][12])(?P<part>_\d{3})",
        r"(?P<label>.+?)(?P<number>_S\d+)?(?P<lane>_L\d{3})[._](?P<mate>[RI]?[12])(?P<part>_\d{3})?",
        r"(?P<label>.+?)[._-](?P<mate>[RI][12]|read[12]|forward|reverse|fwd|rev)(?P<part>_\d{3})?",
        r"(?P<label>.+?)[._-](?P<weak>[12FR])",
    )
]
_SECOND = ("r2", "2", "read2", "reverse", "rev", "r")


@dataclass
class Library:
    """A set of FASTQ files, or a column of a read table."""

    name: str
    label: str
    """The name without folder, lane or mate: what may hold the sample's code."""
    folder: str = ""
    files: tuple[tuple[str, str | None], ...] = ()
    """The first and second reads of each lane."""
    problem: str | None = None
    sample_code: str | None = None
    replicate: str | None = None
    run: str | None = None
    plate: str | None = None
    control: str | None = None


@dataclass(frozen=True)
class _Name:
    label: str
    number: str = ""
    lane: str = ""
    mate: int | None = 0
    """None for index reads."""
    weak: bool = False
    """The mate is a bare 1, 2, F or R, which could as well be part of the sample's code."""


def _stem(uri: str) -> str:
    return _SUFFIX.sub("", re.split(r"[/\\]", uri)[-1])


def _parse(uri: str) -> _Name:
    stem = _stem(uri)
    match = next(filter(None, (pattern.fullmatch(stem) for pattern in _NAMES)), None)
    if match is None:
        return _Name(stem)
    part = defaultdict(str, match.groupdict(""))
    mate = (part["mate"] or part["weak"]).lower()
    position = None if mate.startswith("i") else int(mate in _SECOND)
    return _Name(part["label"], part["number"], part["lane"] + part["part"], position, bool(part["weak"]))


def label_of(name: str) -> str:
    """The label of the library that a file's name, or a column named after a file, stands for."""
    return _parse(name).label if _SUFFIX.search(name) else name


def find_libraries(found: Mapping[str, Iterable[str]]) -> tuple[list[Library], list[Problem]]:
    """The libraries in these lists of files, each under the folder that it was found in."""
    by_folder: dict[tuple[str, str], list[str]] = defaultdict(list)
    seen, problems = set(), []
    for root, uris in found.items():
        if not (fastq := [uri for uri in uris if uri.lower().endswith(SUFFIXES)]):
            message = f"{root} holds no FASTQ file. Their names should end in .fastq.gz, .fq.gz or .fastq."
            problems.append(Problem("error", message))
        root = root.rstrip("/")
        for uri in fastq:
            if uri not in seen:
                seen.add(uri)
                below = posixpath.dirname(uri[len(root) :]).strip("/")
                top = _root_name(root, found) if uri != root else ""
                by_folder[posixpath.dirname(uri), f"{top}/{below}".strip("/")].append(uri)
    libraries, left_out = [], []
    for (_, folder), uris in sorted(by_folder.items()):
        in_folder, unused = _libraries_in(folder, uris)
        libraries += in_folder
        left_out += unused
    if left_out:
        message = f"Index, undetermined and unpaired reads are not used: {listed(left_out)}."
        problems.append(Problem("note", message))
    _name_uniquely(libraries)
    return libraries, problems


def _root_name(root: str, roots: Iterable[str]) -> str:
    """The shortest end of a folder's path that tells it from the other folders; none if it stands alone."""
    parts = root.split("/")
    others = [other.rstrip("/").split("/") for other in roots if other.rstrip("/") != root]
    unlike = (n for n in range(len(parts) + 1) if all(n and other[-n:] != parts[-n:] for other in others))
    return "/".join(parts[len(parts) - next(unlike, len(parts)) :])


def _libraries_in(folder: str, uris: list[str]) -> tuple[list[Library], list[str]]:
    names = _settle_weak_mates({uri: _parse(uri) for uri in uris})
    paired = {name.label for name in names.values() if name.mate == 1}
    lanes: dict[tuple[str, str], dict[str, tuple[list[str], list[str]]]] = defaultdict(dict)
    unused = []
    for uri, name in names.items():
        # Beside a pair, ENA keeps the reads that lost their mate in a third file.
        orphans = name.label in paired and name.label == _stem(uri)
        if name.mate is None or orphans or name.label.lower() == "undetermined":
            unused.append(uri)
        else:
            lanes[name.label, name.number].setdefault(name.lane, ([], []))[name.mate].append(uri)
    libraries = []
    for (label, number), mates in sorted(lanes.items()):
        faults = (_fault(first, second, bool(paired)) for first, second in mates.values())
        files = [(first[0], second[0] if second else None) for first, second in mates.values() if first]
        problem = next(filter(None, faults), None)
        libraries.append(Library(label + number, label, folder, tuple(sorted(files)), problem))
    return libraries, unused


def _settle_weak_mates(names: dict[str, _Name]) -> dict[str, _Name]:
    """`X_1` and `X_2` are mates, unless there is an `X_3` or no file in the folder has a mate."""
    stems = set(map(_stem, names))
    numbered = {stem[:-2] for stem in stems if re.search(r"[._-]3$", stem)}
    mates = {(name.label, name.mate) for name in names.values() if name.label not in numbered}
    paired = any(mate == 1 and (label, 0) in mates for label, mate in mates)

    def is_mate(name: _Name) -> bool:
        return name.label not in numbered and (paired or bool(re.fullmatch(r"[EDS]RR\d+", name.label)))

    return {uri: name if not name.weak or is_mate(name) else _Name(_stem(uri)) for uri, name in names.items()}


def _fault(first: list[str], second: list[str], others_are_paired: bool) -> str | None:
    if len(copies := max(first, second, key=len)) > 1:
        return f"{' and '.join(copies)} are named as the same reads. Remove or rename one."
    if not first:
        return f"{second[0]} has no file of first reads beside it. Add that file."
    if not second and others_are_paired and _parse(first[0]).label != _stem(first[0]):
        return (
            f"{first[0]} has no file of second reads beside it. "
            "Add that file, or keep single-end libraries in a folder of their own."
        )
    return None


def _name_uniquely(libraries: list[Library]) -> None:
    """A library is named by its label, with Illumina's sample number and its folder only where needed."""
    in_folder = Counter((library.folder, library.label) for library in libraries)
    for library in libraries:
        if in_folder[library.folder, library.label] == 1:
            library.name = library.label
    in_study = Counter(library.name for library in libraries)
    for library in libraries:
        if in_study[library.name] > 1:
            library.name = posixpath.join(library.folder, library.name)
    # Files that were given one by one have no folder to tell them apart.
    taken: Counter[str] = Counter()
    for library in libraries:
        taken[library.name] += 1
        if taken[library.name] > 1:
            library.name += f" ({taken[library.name]})"
