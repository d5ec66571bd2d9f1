"""A small MassID45 with known truth, as the files and listings that its three services hold."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from traplake.simulate import reads
from traplake.simulate.bold import bcdm_records
from traplake.simulate.community import Catch, Community, Taxon, simulate_community
from traplake.simulate.study import sample_sheet, specimens, true_counts
from traplake.simulate.trays import simulate_tray
from traplake.sources.massid45 import dataset
from traplake.sources.massid45.patches import POSITIONS_SUFFIX
from traplake.sources.services.cache import md5_of
from traplake.vision.outlines import outline

EXTRA_SAMPLE = "GP8K9U"
"""Only in BOLD, as the sample that the paper leaves out is."""
TWO_TRAYS = ("GFHB52", "GTBDXE", "GC1X7F", "G9YBS1")

_GRID = 4
_PATCH_MARGIN_PX = 100
_PX_PER_MM = 6
_PHOTOGRAPHED = 3


def write_massid45(
    folder: Path,
    runs: pl.DataFrame | None = None,
    reversed_samples: Collection[str] = dataset.SAMPLES[::2],
    *,
    animals: int = 20,
    pairs: int = 500,
    seed: int = 0,
) -> pl.DataFrame:
    """Write `ena/`, `bold/`, `zenodo/` and `github/`, and return the true counts.

    `runs` has the columns of the authors' table of ENA accessions; without it they are made up.
    The encoding of labels and the names of Zenodo's sheet and first step are guesses.
    """
    codes = (*dataset.SAMPLES, EXTRA_SAMPLE)
    drawn = simulate_community(seed, species=30, samples=len(codes), sites=19, animals=animals)
    catches = [dataclasses.replace(c, sample_code=code) for c, code in zip(drawn.catches, codes, strict=True)]
    community = Community(drawn.taxa, catches)
    barcodes = [reads.barcode(list(taxon.lineage.values()), seed) for taxon in community.taxa]
    for name in ("ena", "bold/objects", "zenodo", "github"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    amplicons = [reads.amplicon(barcode) for barcode in barcodes]
    _write_ena(
        folder / "ena", community, _runs() if runs is None else runs, reversed_samples, amplicons, pairs
    )
    truth = true_counts(community)
    _write_bold(folder / "bold", specimens(truth, list(codes), community, barcodes))
    _write_trays(folder, community, seed)
    sample_sheet(catches[:-1]).write_csv(folder / "zenodo" / "sample_metadata.csv")
    (folder / "zenodo" / "model_checkpoints.zip").write_bytes(b"Large, and not needed for a run.")
    return truth.filter(pl.col("sample_code") != EXTRA_SAMPLE)


def _runs() -> pl.DataFrame:
    rows = []
    for number in range(3 * len(dataset.SAMPLES)):
        code, run = dataset.SAMPLES[number // 3], f"ERR{90_000_000 + number}"
        path = f"ftp.sra.ebi.ac.uk/vol1/run/{run[:6]}/{run}/{code}_Rep{number % 3 + 1}"
        sample = {"sample_id": code, "sample_accession": f"SAMEA{900_000_000 + number // 3}"}
        rows.append(
            {**sample, "run_accession": run, **{f"ftp_R{m}": f"{path}.R{m}.fastq.gz" for m in (1, 2)}}
        )
    return pl.DataFrame(rows)


def _write_ena(
    folder: Path,
    community: Community,
    runs: pl.DataFrame,
    reversed_samples: Collection[str],
    amplicons: list[str],
    pairs: int,
) -> None:
    shares = {catch.sample_code: catch.read_shares for catch in community.catches}
    scores = np.random.default_rng(0).choice(
        np.array([37, 25, 11], np.uint8), (500, 250), p=[0.985, 0.012, 0.003]
    )
    rows = []
    for number, run in enumerate(runs.iter_rows(named=True)):
        paths = [run["ftp_R1"], run["ftp_R2"]]
        first, second = (folder / Path(path).name for path in paths)
        protocol = reads.Protocol(
            reversed_share=float(run["sample_id"] in reversed_samples), qualities=(scores, scores)
        )
        reads.write_library(first, second, amplicons, shares[run["sample_id"]], pairs, number, protocol)
        rows.append(
            {
                "run_accession": run["run_accession"],
                "study_accession": dataset.ENA_PROJECT,
                "sample_accession": run["sample_accession"],
                "sample_alias": f"sample {number // 3}",
                "library_layout": "PAIRED",
                "read_count": pairs,
                "submitted_ftp": ";".join(paths),
                "submitted_md5": f"{md5_of(first)};{md5_of(second)}",
                "submitted_bytes": f"{first.stat().st_size};{second.stat().st_size}",
            }
        )
    pl.DataFrame(rows).write_csv(folder / "filereport.tsv", separator="\t")


def _write_bold(folder: Path, animals: pl.DataFrame) -> None:
    records = bcdm_records(animals).with_columns(bold_recordset_code_arr=[dataset.BOLD_DATASET])
    records.write_ndjson(folder / "records.jsonl")
    photos = []
    for number, (process_id, specimen_id) in enumerate(
        records.group_by("fieldid", maintain_order=True).head(_PHOTOGRAPHED)["processid", "sampleid"].rows()
    ):
        name = f"caos-cloud.{number:06d}.jpg"
        photo = Image.new("RGB", (64, 48), "white")
        photo.paste((90, 60, 30), (12, 18, 40 + number % 16, 30))
        photo.save(folder / "objects" / name)
        licence = "CreativeCommons - Attribution" if number % 4 else None
        ids = {"objectid": name, "processid": process_id, "sampleid": specimen_id}
        photos.append({**ids, "copyright_license": licence, "copyright_license_holder": "Simulated"})
    (folder / "images.json").write_text(json.dumps(photos))


class _Export:
    """A TORAS export in the making."""

    def __init__(self) -> None:
        self.images: list[dict[str, Any]] = []
        self.annotations: list[dict[str, Any]] = []
        self.categories: dict[str, int] = {}

    def add(self, image_id: int, letter: str, ring: np.ndarray, labels: list[str]) -> None:
        ids = [self.categories.setdefault(label, len(self.categories) + 1) for label in labels]
        mask = {"image_id": image_id, "name": letter, "segmentation": [ring.ravel().tolist()]}
        self.annotations.append({"id": len(self.annotations), **mask, "category_id": ids})

    def text(self) -> str:
        categories = [{"id": number, "name": name} for name, number in self.categories.items()]
        return json.dumps({"images": self.images, "annotations": self.annotations, "categories": categories})


def _write_trays(folder: Path, community: Community, seed: int) -> None:
    steps = _Export(), _Export()
    with (
        zipfile.ZipFile(folder / "zenodo" / dataset.PHOTO_ARCHIVE, "w") as photos,
        zipfile.ZipFile(folder / "zenodo" / dataset.PATCH_ARCHIVE, "w") as patches,
    ):
        for name, catch in (half for whole in community.catches[:-1] for half in _trays(whole)):
            tray = simulate_tray(catch, community.taxa, seed, px_per_mm=_PX_PER_MM)
            with photos.open(f"edited/{name}.jpg", "w") as file:
                Image.fromarray(tray.pixels).save(file, "JPEG", quality=90)
            rings = [np.reshape(outline(tray.animals, at), (-1, 2)) for at in range(len(tray.animals))]
            taxa = [community.taxa[taxon] for taxon in catch.animal_taxa]
            positions = io.BytesIO()
            np.save(positions, _annotate(steps, name, tray.animals.size, rings, taxa))
            patches.writestr(f"annotation_tiles/{name}/{name}{POSITIONS_SUFFIX}", positions.getvalue())
    with zipfile.ZipFile(folder / "zenodo" / "annotations_step1.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("step1_coco.json", steps[0].text())
        archive.writestr("step1_toras.json", "[]")
    (folder / "github" / dataset.AUTHORS_EXPORT).write_text(steps[1].text())


def _trays(catch: Catch) -> list[tuple[str, Catch]]:
    if catch.sample_code not in TWO_TRAYS:
        return [(catch.sample_code, catch)]
    halves = (
        dataclasses.replace(
            catch, animal_taxa=catch.animal_taxa[at::2], animal_lengths_mm=catch.animal_lengths_mm[at::2]
        )
        for at in (0, 1)
    )
    return [(f"{catch.sample_code}_{number}", half) for number, half in enumerate(halves, 1)]


def _annotate(
    steps: tuple[_Export, _Export],
    tray: str,
    size: tuple[int, int],
    rings: list[np.ndarray],
    taxa: list[Taxon],
) -> np.ndarray:
    """Add a tray's patches to both steps, and return their positions.

    The first step also has a speck of debris, and takes another for an animal, which the second corrects.
    """
    cell, first = np.array(size) / _GRID, len(steps[0].images)
    cells = np.array([(x, y) for y in range(_GRID) for x in range(_GRID)])
    starts = np.maximum(cells * cell - _PATCH_MARGIN_PX, 0).astype(int)
    ends = np.minimum((cells + 1) * cell + _PATCH_MARGIN_PX, size).astype(int)
    for step in steps:
        paths = (f"batch-1/{tray}/{tray}_{number:04d}.jpg" for number in range(len(cells)))
        step.images += [{"id": image_id, "toras_path": path} for image_id, path in enumerate(paths, first)]

    def on_patch(ring: np.ndarray) -> tuple[int, np.ndarray]:
        column, row = np.minimum(ring.mean(axis=0) // cell, _GRID - 1).astype(int).tolist()
        return first + row * _GRID + column, ring - starts[row * _GRID + column]

    for number, (ring, taxon) in enumerate(zip(rings, taxa, strict=True)):
        image_id, moved = on_patch(ring)
        steps[0].add(image_id, "b", moved, [])
        steps[1].add(
            image_id, "b", moved, [[taxon.order], [taxon.order, taxon.family], [taxon.family]][number % 3]
        )
    for offset, letters in ((0, "d"), (10, "bu")):
        image_id, speck = on_patch(np.array(size) / 2 + offset + np.array([[0, 0], [5, 0], [5, 5], [0, 5]]))
        for step, letter in zip(steps, letters, strict=False):
            step.add(image_id, letter, speck, [])
    return np.stack([starts[:, 1], ends[:, 1], starts[:, 0], ends[:, 0]], axis=1)
