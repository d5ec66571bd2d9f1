"""What a photo's name says: its sample and tray, and which file another tool means by it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from traplake.errors import DataError, UsageError
from traplake.lake import files
from traplake.sources.codes import SampleCodes, listed

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
UNREAD_SUFFIXES = (".heic", ".heif", ".cr2", ".cr3", ".nef", ".arw", ".dng", ".orf", ".rw2", ".raf")
OVERLAY_SUFFIX = ".overlay.jpg"
"""Pictures that traplake drew. They are never taken for photos."""

_NUMBERED = re.compile(r"(.+)([_-])(?:tray)?(\d{1,3})", re.IGNORECASE)
_NO_CODE = re.compile(
    r"_?(img|dsc\w?|pxl|mg|image|photo|pic|picture|scan|frame|tray|dish|card|sample|trap|site|plot|s|p)",
    re.IGNORECASE,
)
_MOST_TRAYS = 12
# Label Studio puts eight hex digits, unlike a date, before a file's name; Roboflow puts a digest after it.
_ADDED = re.compile(r"^(?!20\d{6})[0-9a-f]{8}(?:-|__)|_(?:jpe?g|png|tiff?|bmp)\.rf\.[0-9a-z]+$")


def stem(name: str) -> str:
    """A file's name without its folder and its photo ending."""
    path = PurePosixPath(name.replace("\\", "/"))
    return path.stem if path.suffix.lower() in PHOTO_SUFFIXES + UNREAD_SUFFIXES else path.name


def photos_among(names: Sequence[str]) -> list[str]:
    """Raw and HEIC files are taken too unless they have been converted, so that none is missed unseen."""
    readable = {name for name in names if name.lower().endswith(PHOTO_SUFFIXES)}
    converted = {stem(name).casefold() for name in readable}
    return [
        name
        for name in names
        if (name in readable and not name.endswith(OVERLAY_SUFFIX))
        or (name.lower().endswith(UNREAD_SUFFIXES) and stem(name).casefold() not in converted)
    ]


def photos_below(locations: Sequence[str]) -> dict[str, str]:
    """The location of each photo in these files and folders, by its path within the folder given."""
    found: dict[str, str] = {}
    for location in locations:
        fs, path = files.filesystem(location)
        if not fs.exists(path):
            raise UsageError(f"{location}: no such file or folder. Check the path.")
        names = list(files.list_files(location))
        for name in names if names == [""] else photos_among(names):
            found[files.join(location, name)] = name or PurePosixPath(path).name
    if not found:
        raise DataError(f"{listed(locations)}: no photos. They must end in {', '.join(PHOTO_SUFFIXES)}.")
    repeated = Counter(found.values())
    return {name if repeated[name] == 1 else location: location for location, name in found.items()}


def samples_and_trays(
    names: Sequence[str], sheet: SampleCodes, others: SampleCodes
) -> list[tuple[str | None, str]]:
    """Each photo's sample, or None if the sheet has none for it, and its tray.

    `others` are the codes that the study's other inputs use, which stand in for a missing sheet.
    """
    known = sheet if sheet.from_sheet else others
    stems = [stem(name).strip() for name in names]
    parts = [_NUMBERED.fullmatch(text) for text in stems]
    highest: dict[str, int] = defaultdict(int)
    for part in filter(None, parts):
        highest[part[1]] = max(highest[part[1]], int(part[3]))

    def among_known(text: str) -> str | None:
        return known.match(text) if known.from_sheet and text else None

    def placed(name: str, text: str, part: re.Match[str] | None) -> tuple[str | None, str]:
        if code := among_known(text):
            return code, ""
        if part and (code := among_known(part[1])):
            return code, str(int(part[3]))
        if code := among_known(PurePosixPath(name).parent.name):
            return code, text
        if sheet.from_sheet:
            return None, ""
        # A camera's counter, or samples that are numbered, must not add up as the trays of one sample.
        if part and part[2] == "_" and highest[part[1]] <= _MOST_TRAYS and _is_tray(part):
            return part[1], str(int(part[3]))
        return text, ""

    return [placed(*photo) for photo in zip(names, stems, parts, strict=True)]


def _is_tray(part: re.Match[str]) -> bool:
    return len(part[3]) < 3 and not _NO_CODE.fullmatch(part[1])


class FileNames:
    """Finds the file that a name from another tool stands for, whatever its folder, case or ending."""

    def __init__(self, names: Sequence[str]) -> None:
        self._paths = [_parts(name) for name in names]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_core: dict[str, list[int]] = defaultdict(list)
        for at, path in enumerate(self._paths):
            self._by_stem[text := _stem_key(path[-1])].append(at)
            self._by_core[_ADDED.sub("", text, 1)].append(at)

    def find(self, name: str) -> int | None:
        """The position of the one file that fits best; None if there is none, or several."""
        fitting = self.best(name)
        return fitting[0] if len(fitting) == 1 else None

    def best(self, name: str) -> list[int]:
        """The files of that name that have most of its ending and folders."""
        path = _parts(name)
        text, plain = _stem_key(path[-1]), _stem_key(unquote(path[-1]))
        alike = self._by_stem.get(text) or self._by_stem.get(plain)
        alike = alike or self._by_stem.get(_ADDED.sub("", plain, 1)) or self._by_core.get(text, [])
        fits = [_fit(path, self._paths[at]) for at in alike]
        return [at for at, fit in zip(alike, fits, strict=True) if fit == max(fits)]


def _parts(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").strip().split("/")


def _stem_key(file_name: str) -> str:
    return stem(file_name).replace(" ", "_")


def _fit(one: list[str], other: list[str]) -> tuple[int, bool]:
    folders = [a == b for a, b in zip(one[-2::-1], other[-2::-1], strict=False)]
    return [*folders, False].index(False), one[-1] == other[-1]
