"""A study's photo files with their digests and sizes. Only new or changed ones are opened."""

from collections import Counter

from traplake.errors import DataError
from traplake.lake.executor import execute
from traplake.lake.run import Run
from traplake.lake.store import digest_of
from traplake.sources.photo_names import photos_among, stem
from traplake.sources.photo_trays import Photo

_MEMORY = "state/photo_headers.json"
_OWN_FOLDERS = ("mlflow/", "exports/", "lake/")


def photo_uris(run: Run) -> list[str]:
    """Not the pictures that the study itself holds, should it lie within a folder of photos."""
    own = tuple(
        f"{place}/{name}" for place in (".", f"../{run.study.directory.name}") for name in _OWN_FOLDERS
    )
    return photos_among([uri for uri in run.files.below(run.study.inputs.images) if not uri.startswith(own)])


def annotation_files(run: Run) -> dict[str, str | None]:
    """Each COCO file and its split, in the order given. A folder stands for the JSON files in it."""
    return {
        uri: given.split
        for given in run.study.inputs.annotations
        for uri in run.files.below([given.file])
        if uri == given.file or uri.lower().endswith((".json", ".json.gz"))
    }


def photo_files(run: Run) -> list[Photo]:
    digests = run.files.digests(photo_uris(run))
    if run.checking:
        digests = _comparable(run, list(digests))
    photos = [
        Photo(uri, uri, digest, px_per_mm=run.settings.vision.px_per_mm) for uri, digest in digests.items()
    ]
    known = run.lake.read_json(_MEMORY) or {}
    new = [photo for photo in photos if photo.digest not in known]
    for at, header in execute(_header, [(run.locate(photo.name),) for photo in new]):
        if isinstance(header, DataError):
            new[at].problem = str(header).replace(run.locate(new[at].name), new[at].name)
        else:
            known[new[at].digest] = header
    for photo in photos:
        photo.width_px, photo.height_px, photo.orientation = known.get(photo.digest, [None] * 3)
    if new:
        run.lake.write_json(
            _MEMORY, {digest: known[digest] for digest in digests.values() if digest in known}
        )
    return photos


def _comparable(run: Run, uris: list[str]) -> dict[str, str]:
    """`check` takes no digests, but must tell copies: those can only be among files of one size."""
    sizes = {uri: run.files.stamp(uri).partition(":")[0] for uri in uris}
    alike = Counter((size, stem(uri).rsplit("_", 1)[0]) for uri, size in sizes.items())
    return {
        uri: digest_of(run.locate(uri)) if alike[size, stem(uri).rsplit("_", 1)[0]] > 1 else uri
        for uri, size in sizes.items()
    }


def _header(location: str) -> list[int]:
    from traplake.sources.photos import read_header, require_whole

    header = read_header(location)
    require_whole(location)
    return [*header.size, header.orientation]
