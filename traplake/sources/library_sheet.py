"""The optional sheet that overrides what libraries' names suggest."""

from collections import defaultdict
from collections.abc import Sequence

from traplake.errors import DataError, Problem
from traplake.sources.codes import SAMPLE_COLUMN_NAMES, SampleCodes, listed
from traplake.sources.fastq_names import Library, label_of
from traplake.sources.tabular import Sheet, fold, has_column, read_sheet

_KEY_NAMES = (
    *("library", "library_id", "library_name", "replicate_id", "file", "file_name", "fastq", "fastq_1"),
    *("R1", "forward_reads", "ftp_R1", "run_accession"),
)
_FIELD_NAMES = {
    "sample_code": SAMPLE_COLUMN_NAMES,
    "replicate": ("replicate", "rep", "pcr_replicate"),
    "run": ("run", "seqrun", "sequencing_run", "run_id"),
    "plate": ("plate", "pcr_plate", "plate_id"),
    "control": ("control", "control_type"),
}
_CONTROLS = {
    **dict.fromkeys(
        ("blank", "negative", "neg", "ntc", "negativecontrol", "pcrblank", "extractionblank"), "blank"
    ),
    **dict.fromkeys(("mock", "positive", "pos", "positivecontrol", "mockcommunity"), "mock"),
    **dict.fromkeys(("no", "n", "false", "0", "sample"), None),
}


def apply_library_sheet(location: str, libraries: Sequence[Library], codes: SampleCodes) -> list[Problem]:
    """Change the libraries that the sheet lists. An empty cell leaves what the name suggests."""
    sheet = read_sheet(location, has_column(*_KEY_NAMES, *SAMPLE_COLUMN_NAMES))
    keys = [column for name in _KEY_NAMES if (column := sheet.find([name]))]
    by_sample = not keys
    keys = keys or [sheet.require(("library", *SAMPLE_COLUMN_NAMES))]
    rows = _rows(sheet)
    places: dict[str, dict[int, str]] = defaultdict(dict)
    for column in keys:
        for at, cell in enumerate(sheet.text(column)):
            if cell:
                label = label_of(cell).replace("\\", "/").rsplit("/", 1)[-1]
                places[_key(label)][at] = cell.replace("\\", "/")
    used: set[int] = set()
    for library in libraries:
        names = [library.name.rsplit("/", 1)[-1], library.label, library.sample_code if by_sample else None]
        found = next((places[_key(name)] for name in names if name and _key(name) in places), {})
        if chosen := _choose(library, found, rows, sheet):
            used.update(chosen)
            _override(library, rows[chosen[0]], codes)
    if unused := [str(sheet.lines[at]) for at in range(len(rows)) if at not in used]:
        remedy = "Correct the names, or add the files."
        return [Problem("warning", f"{location}, lines {listed(unused)} name no library. {remedy}")]
    return []


def _key(name: str) -> str:
    """A name as it survives a spreadsheet, which drops a number's leading zeros."""
    return name.lstrip("0") if name.isdigit() else name.casefold()


def _rows(sheet: Sheet) -> list[dict[str, str | None]]:
    columns = {field: column for field, names in _FIELD_NAMES.items() if (column := sheet.find(names))}
    if not columns:
        raise DataError(
            f"{sheet.location} has none of the columns sample, replicate, run, plate and control "
            f"among: {listed(sheet.columns, 30)}. Rename those that you mean."
        )
    rows: list[dict[str, str | None]] = [{} for _ in sheet.lines]
    for field, column in columns.items():
        for at, cell in enumerate(sheet.text(column)):
            if cell and field == "control" and fold(cell) not in _CONTROLS:
                raise DataError(f"{sheet.place(at, column)}: `{cell[:80]}` should be blank, mock or no.")
            if cell:
                rows[at][field] = _CONTROLS[fold(cell)] if field == "control" else cell
    return rows


def _choose(
    library: Library, found: dict[int, str], rows: list[dict[str, str | None]], sheet: Sheet
) -> list[int]:
    """The rows that are this library's, when the same name occurs in several runs."""
    folder = f"/{library.folder.rsplit('/', 1)[-1]}/"
    in_folder = [at for at, cell in found.items() if folder in f"/{cell}"]
    in_run = [at for at in found if library.run and rows[at].get("run") == library.run]
    chosen = in_folder or in_run or list(found)
    if any(rows[at] != rows[chosen[0]] for at in chosen):
        raise DataError(
            f"{sheet.location}, lines {listed(str(sheet.lines[at]) for at in chosen)} say different things "
            f"of the library {library.name}. Keep one, or write each with its folder."
        )
    return chosen


def _override(library: Library, row: dict[str, str | None], codes: SampleCodes) -> None:
    for field, value in row.items():
        setattr(library, field, codes.match(value) if field == "sample_code" and value else value)
    # A library called a mock by its name alone is a sample once it has the code of one.
    if "control" not in row and library.control == "mock" and codes.from_sheet and library.sample_code:
        library.control = None
