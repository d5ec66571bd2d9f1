"""Which photos add up to each sample: from their names, unless the photo sheet says otherwise."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from traplake.errors import Problem
from traplake.sources.codes import SampleCodes, listed, unmatched
from traplake.sources.photo_names import FileNames, samples_and_trays, stem
from traplake.sources.photo_sheet import PhotoRow

_ROUNDING = 0.011
"""Thirds and sixths that are written with two decimals add up to one within this."""


@dataclass
class Photo:
    """A row of `images` in the making."""

    name: str
    """Its uri, or what a COCO file or the photo sheet calls it."""
    uri: str | None = None
    digest: str | None = None
    width_px: int | None = None
    height_px: int | None = None
    orientation: int | None = None
    split: str | None = None
    annotation_file: str | None = None
    annotation_digest: str | None = None
    problem: str | None = None
    image_id: str = ""
    sample_code: str | None = None
    role: str = "tray"
    tray: str = ""
    fraction: float | None = None
    px_per_mm: float | None = None
    line: int = 0
    """In the photo sheet; 0 if it is not there."""


def arrange(
    photos: list[Photo], rows: list[PhotoRow], sheet_name: str, sheet: SampleCodes, others: SampleCodes
) -> list[Problem]:
    """Give each photo its id, sample, tray and role. One that the sheet names but is absent is added."""
    described = _described(photos, rows, sheet_name)
    places = samples_and_trays([photo.name for photo in photos], sheet, others)
    for at, (photo, (code, tray)) in enumerate(zip(photos, places, strict=True)):
        photo.sample_code, photo.tray = code, tray
        if row := described.get(at):
            _describe(photo, row, sheet)
        if photo.sample_code is None:
            photo.role = "unmatched"
    _give_ids(photos)
    problems = unmatched("Photos", (photo.name for photo in photos if photo.role == "unmatched"))
    samples = _grouped((photo for photo in photos if photo.sample_code), lambda photo: photo.sample_code)
    for sample in samples:
        problems += _settle(sample)
    for photo in photos:
        if photo.problem:
            problems.append(
                Problem("error" if photo.role == "tray" else "warning", photo.problem, photo.sample_code)
            )
    return problems


def _described(photos: list[Photo], rows: list[PhotoRow], sheet_name: str) -> dict[int, PhotoRow]:
    names, described = FileNames([photo.name for photo in photos]), dict[int, PhotoRow]()
    for row in rows:
        place, fitting = f"{sheet_name}, line {row.line}", names.best(row.name)
        if not fitting:
            fitting = [len(photos)]
            photos.append(
                Photo(row.name, problem=f"{place}: no photo is called {row.name}. Add it, or remove the row.")
            )
        for at in fitting:
            if len(fitting) > 1:
                alike = listed(photos[each].name for each in fitting)
                photos[at].problem = f"{place}: {row.name} could be any of {alike}. Give its folder too."
            elif at in described:
                photos[at].problem = f"{place}: {row.name} is in line {described[at].line} too. Keep one row."
            described[at] = row
    return described


def _describe(photo: Photo, row: PhotoRow, sheet: SampleCodes) -> None:
    if row.sample and (code := sheet.match(row.sample)) != photo.sample_code:
        # The name says nothing of this sample's trays, so the photo is a tray of its own.
        photo.sample_code, photo.tray = code, stem(photo.name)
    photo.tray, photo.split = row.tray or photo.tray, row.split or photo.split
    photo.role = "retake" if row.retake else "tray"
    photo.fraction, photo.px_per_mm, photo.line = row.fraction, row.px_per_mm or photo.px_per_mm, row.line


def _give_ids(photos: list[Photo]) -> None:
    """The name without its ending, with as much more of the path as tells it from the others."""
    paths = [PurePosixPath(photo.name).parts for photo in photos]
    ids = [stem(photo.name) for photo in photos]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        seen = Counter(ids)
        ids = [
            own if seen[own] == 1 else "/".join(path[-depth:]) for own, path in zip(ids, paths, strict=True)
        ]
    seen = Counter[str]()
    for photo, own in zip(photos, ids, strict=True):
        seen[own] += 1
        photo.image_id = own if seen[own] == 1 else f"{own} ({seen[own]})"


def _grouped(photos: Iterable[Photo], key: Callable[[Photo], Hashable]) -> list[list[Photo]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[key(photo)].append(photo)
    return list(groups.values())


def _settle(sample: list[Photo]) -> Iterator[Problem]:
    """Leave one photo of each tray to be summed, and say what that comes to."""
    code = sample[0].sample_code
    for takes in _grouped((photo for photo in sample if photo.role == "tray"), lambda photo: photo.tray):
        _choose(takes)
    if all(photo.role == "retake" for photo in sample):
        _choose(sample)
    trays = [photo for photo in sample if photo.role == "tray"]
    retakes = [photo for photo in sample if photo.role == "retake"]
    for photo in trays:
        given = (each.fraction for each in retakes if each.tray == photo.tray or len(trays) == 1)
        photo.fraction = photo.fraction or next(filter(None, given), None)

    names, fractions = " + ".join(photo.image_id for photo in trays), [photo.fraction for photo in trays]
    seen = sum(filter(None, fractions))
    if seen > 1 + _ROUNDING * len(trays) or (seen and not all(fractions)):
        fault = "add up to more than the whole sample" if all(fractions) else "are given for only some trays"
        remedy = "In the photo sheet, give each tray the share of the sample that lies on it."
        trays[0].problem = f"The fractions of {code} ({names}) {fault}. {remedy}"
    elif (len(sample) > 1 or seen) and not any(photo.problem for photo in trays):
        scaled = f", which is {min(seen, 1):.3g} of the sample and is scaled up" if seen else ""
        left = f"; not summed: {listed(photo.image_id for photo in retakes)}" if retakes else ""
        yield Problem("note", f"{code} is counted from {names}{scaled}{left}.", code)

    for same in _grouped((photo for photo in trays if photo.digest), lambda photo: photo.digest):
        if len(same) > 1:
            message = f"{listed(photo.name for photo in same)} are summed as trays but are the same picture."
            yield Problem(
                "warning", f"{message} Remove the copy, or mark it as a retake in a photo sheet.", code
            )
    numbers = {int(photo.tray or 1) for photo in sample if not photo.tray or photo.tray.isdecimal()}
    if not any(photo.line for photo in sample) and (
        lacking := set(range(1, max(numbers, default=0))) - numbers
    ):
        message = f"{code} lacks tray {listed(map(str, sorted(lacking)))}, so it may be undercounted."
        yield Problem(
            "warning", f"{message} Add the photo, or give the others' fraction in a photo sheet.", code
        )


def _choose(takes: list[Photo]) -> None:
    """Of several photos of one tray: a usable one, then an annotated one, then the last in the sheet."""
    best = max(takes, key=lambda photo: (not photo.problem, bool(photo.annotation_file), photo.line))
    for photo in takes:
        photo.role = "tray" if photo is best else "retake"
    unlisted = [photo for photo in takes if photo.uri and not photo.line and not photo.problem]
    folders = {PurePosixPath(photo.name).parent for photo in unlisted}
    if len(folders) > 1 and len({photo.digest for photo in unlisted}) > 1:
        best.problem = (
            f"{listed(photo.name for photo in unlisted)} differ but are named as one tray. "
            "Rename them, or say in a photo sheet which sample and tray each shows."
        )
