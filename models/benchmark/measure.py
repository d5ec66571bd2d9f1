"""Benchmark one model: predict, analyse, log to MLflow, and store the result for the lake's tables."""

from collections.abc import Sequence
from typing import Any

from traplake.errors import DataError, UsageError
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.store import key_of
from traplake.lake.tables.benchmark import BENCHMARK_IMAGES, LEADERBOARD, TILE_SWEEP
from traplake.models import paper_models, tracking
from traplake.models.benchmark import results
from traplake.models.benchmark.analyses import Row, Scored
from traplake.models.benchmark.contestants import Contestant
from traplake.models.benchmark.predictions import Predictions
from traplake.vision import scores
from traplake.vision.annotated import AnnotatedPhoto, annotated_photos
from traplake.vision.splits import with_splits

Splits = dict[str, list[AnnotatedPhoto]]

_VERSION = 1


def measure(run: Run, name: str, protocol: str, sweep: bool = False) -> list[Row]:
    """Returns the model's rows of `leaderboard`. A result that is up to date is not measured again."""
    contestant = Contestant(run.study, name, protocol)
    splits = scored_splits(annotated_photos(run), contestant)
    sizes = run.settings.benchmark.sweep if sweep and "val" in splits and not contestant.is_results else []
    wanted: dict[int | None, list[AnnotatedPhoto]] = dict.fromkeys(sizes, splits["val"])
    wanted[contestant.usual_tile_size] = list(
        {p.image_id: p for part in splits.values() for p in part}.values()
    )
    stores = {size: Predictions(run.lake, contestant, size) for size in wanted}
    if to_do := [(p.animals.size, size) for size in wanted for p in stores[size].missing(wanted[size])]:
        paper_models.announce_tiles(name, to_do, run.study)

    digest = results.data_digest(run)
    params = {"model": name, "protocol": protocol, "data_digest": digest, "training": contestant.origin}
    key = key_of(_VERSION, digest, contestant.fingerprint, contestant.usual_tile_size)
    file, sweep_file = (results.result_file(name, protocol, swept) for swept in (False, True))
    result = run.lake.read_json(file)
    if not (contestant.is_built_in and result and result["key"] == key):
        tables = _leaderboard(contestant, splits, stores[contestant.usual_tile_size], params)
        run.lake.remove([sweep_file])
        run.lake.write_json(file, result := {**params, "key": key, "tables": tables})
    if sizes:
        tables = _sweep(contestant, splits["val"], {size: stores[size] for size in sizes}, params)
        run.lake.write_json(sweep_file, {**params, "tables": tables})
    for size, store in stores.items():
        # What a plug-in loads is unknown, so its predictions serve only to resume.
        store.keep_only(wanted[size] if contestant.is_built_in else [])
    return result["tables"][LEADERBOARD.name]


def scored_splits(photos: Sequence[AnnotatedPhoto], contestant: Contestant) -> Splits:
    """The held-out photos. Where the study holds none out itself, all count as well, unless trained on."""
    if not any(len(photo.animals) for photo in photos):
        raise UsageError("The study has no annotated animals to score on. Add `annotations` to study.toml.")
    assigned = with_splits(photos)
    splits = {name: [photo for photo in assigned if photo.split == name] for name in ("val", "test")}
    for name, part in splits.items():
        if seen := [photo.image_id for photo in part if photo.digest in contestant.trained_on]:
            raise DataError(
                f"{contestant.name} was trained on {seen[0]}, which is in `{name}`. Train it again, "
                "and keep copies of a photo in one split."
            )
    if not any(photo.split in splits for photo in photos) and not contestant.trained_on:
        splits["all"] = assigned
    if not (splits := {name: part for name, part in splits.items() if part}):
        raise UsageError(f"{contestant.name} was trained on every annotated photo. Annotate a second sample.")
    return splits


def _leaderboard(
    contestant: Contestant, splits: Splits, store: Predictions, params: Row
) -> dict[str, list[Row]]:
    from traplake.models.benchmark.artifacts import log_split

    scored = _scored(contestant, splits, store)
    if "val" in scored:
        threshold = scores.best_threshold(scored["val"].matches)
    else:
        threshold = next(iter(scored.values())).predictions[0].own_threshold
    rows, image_rows = [], []
    with _start_run(contestant, "benchmark", params | {"tile_size": contestant.usual_tile_size}) as tracker:
        for split, each in scored.items():
            images = each.by_image(threshold)
            row = each.overall(threshold, images)
            if contestant.is_results:
                row["seconds_per_tray"] = None
            log_split(tracker, split, each, row, images)
            shared = {**params, "split": split, "source": "measured"}
            rows.append(_declared(LEADERBOARD, shared | row))
            image_rows += [_declared(BENCHMARK_IMAGES, shared | image) for image in images]
    return {LEADERBOARD.name: rows, BENCHMARK_IMAGES.name: image_rows}


def _scored(contestant: Contestant, splits: Splits, store: Predictions) -> dict[str, Scored]:
    if contestant.is_results:
        splits = _covered(contestant, splits, store)
    return {split: Scored(store.of(photos), contestant.protocol) for split, photos in splits.items()}


def _covered(contestant: Contestant, splits: Splits, store: Predictions) -> Splits:
    """A file of results is often for one split. It is not scored on those that it says nothing about."""
    faults = []

    def mentions(photo: AnnotatedPhoto) -> bool:
        try:
            return len(store.of([photo])[0].found) > 0
        except DataError as error:
            faults.append(error)
            return False

    contestant.model  # noqa: B018  (a file that cannot be read fails here, once)
    if covered := {split: photos for split, photos in splits.items() if any(map(mentions, photos))}:
        return covered
    raise (
        faults[0]
        if faults
        else DataError(
            f"{contestant.name} has no predictions for the {' or '.join(splits)} photos. Check its image ids."
        )
    )


def _sweep(
    contestant: Contestant, photos: list[AnnotatedPhoto], stores: dict[int, Predictions], params: Row
) -> dict[str, list[Row]]:
    rows = []
    with _start_run(contestant, "tile-sweep", params) as tracker:
        for size, store in stores.items():
            scored = Scored(store.of(photos), contestant.protocol)
            values = {**scores.summary(scored.matches), "seconds_per_tray": scored.seconds_per_tray}
            tracker.metrics({f"val_{name}_by_tile_px": value for name, value in values.items()}, size)
            rows.append(_declared(TILE_SWEEP, {**params, **values, "source": "measured", "tile_px": size}))
    return {TILE_SWEEP.name: rows}


def _start_run(contestant: Contestant, experiment: str, params: Row) -> Any:
    """Each protocol has its own experiment, so that MLflow's tables never rank across them."""
    settings = contestant.study.settings.benchmark
    params = {**params, "overlap": settings.overlap, "swap_channels": contestant.swaps_channels}
    if section := paper_models.BOX_MODELS.get(contestant.name):
        params |= {**getattr(settings, section).model_dump(), "model": contestant.name}
    return tracking.start_run(
        contestant.study, f"{experiment}-{contestant.protocol}", contestant.name, params
    )


def _declared(table: Table, row: Row) -> Row:
    return {name: row.get(name) for name in table.schema}
