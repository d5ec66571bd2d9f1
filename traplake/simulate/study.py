"""A simulated community as the raw files that a field team and a laboratory would hand over."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from traplake.lake.executor import execute
from traplake.progress import track
from traplake.simulate import reads
from traplake.simulate.bold import write_bold_export
from traplake.simulate.community import Catch, Community
from traplake.simulate.trays import PX_PER_MM, simulate_tray
from traplake.vision.coco_writer import write_coco
from traplake.vision.detections import Detections

TRUTH_FILE = "truth.csv"
_REPLICATES = 2
_BLANK_PAIRS = 20


def write_study(
    folder: Path,
    community: Community,
    *,
    sorted_samples: int = 4,
    pairs: int = 10_000,
    seed: int = 0,
) -> dict[str, Any]:
    """Write `inputs/` and `truth.csv`, and return the settings for `create_study`.

    The first samples are annotated by order and fully sorted, with every animal barcoded. Each sample
    has two libraries of `pairs`; in every third sample half of the pairs have their mates swapped.
    """
    inputs, catches = folder / "inputs", community.catches
    (inputs / "photos").mkdir(parents=True, exist_ok=True)
    lineages = [list(taxon.lineage.values()) for taxon in community.taxa]
    barcodes = [reads.barcode(lineage, seed) for lineage in lineages]
    amplicons = [reads.amplicon(barcode) for barcode in barcodes]

    def write_sample(number: int) -> Detections:
        catch = catches[number]
        protocol = reads.Protocol(reversed_share=0.5 * (number % 3 == 2))
        for replicate in range(1, _REPLICATES + 1):
            files = _mates(inputs, f"{catch.sample_code}_Rep{replicate}")
            library_seed = (seed * len(catches) + number) * _REPLICATES + replicate
            reads.write_library(*files, amplicons, catch.read_shares, pairs, library_seed, protocol)
        tray = simulate_tray(catch, community.taxa, seed)
        Image.fromarray(tray.pixels).save(inputs / "photos" / f"{catch.sample_code}.jpg", quality=92)
        return tray.animals

    calls = [(number,) for number in range(len(catches))]
    masks = dict(track(execute(write_sample, calls), "simulating", len(calls)))

    def annotated() -> Iterator[tuple[str, Detections]]:
        for number, catch in enumerate(catches[:sorted_samples]):
            if isinstance(animals := masks[number], Detections):
                orders = [community.taxa[taxon].order for taxon in catch.animal_taxa]
                yield f"{catch.sample_code}.jpg", animals.with_data(label=orders)

    write_coco(inputs / "annotations.json", annotated(), scores=False)
    leaked = np.sum([catch.read_shares for catch in catches], axis=0)
    reads.write_library(*_mates(inputs, "Blank"), amplicons, leaked, _BLANK_PAIRS, seed)
    reads.write_reference(inputs / "reference.fasta", lineages, seed)
    sample_sheet(catches).write_csv(inputs / "samples.csv")
    truth = true_counts(community)
    truth.write_csv(folder / TRUTH_FILE)
    codes = [catch.sample_code for catch in catches[:sorted_samples]]
    write_bold_export(inputs / "specimens.tsv", specimens(truth, codes, community, barcodes))
    return {
        "inputs": {
            "samples": "inputs/samples.csv",
            "images": ["inputs/photos"],
            "annotations": [{"file": "inputs/annotations.json"}],
            "specimens": ["inputs/specimens.tsv"],
            "reads": ["inputs/reads"],
            "reference": "inputs/reference.fasta",
        },
        "samples": {"fully_sorted": codes},
        "dna": {"primers": ",".join(reads.PRIMERS)},
        "vision": {"px_per_mm": PX_PER_MM},
    }


def true_counts(community: Community) -> pl.DataFrame:
    """One row per sample and species caught: `sample_code`, the ranks and `count`."""
    counts = np.array([catch.counts for catch in community.catches])
    catches, taxa = np.nonzero(counts)
    codes = pl.DataFrame({"sample_code": [catch.sample_code for catch in community.catches]})
    lineages = pl.DataFrame([taxon.lineage for taxon in community.taxa])
    return codes[catches].hstack(lineages[taxa]).with_columns(count=counts[catches, taxa])


def _mates(inputs: Path, library: str) -> tuple[Path, Path]:
    return inputs / "reads" / f"{library}.R1.fastq.gz", inputs / "reads" / f"{library}.R2.fastq.gz"


def sample_sheet(catches: list[Catch]) -> pl.DataFrame:
    columns = ("sample_code", "site", "latitude", "longitude", "placed_on", "collected_on", "wet_mass_g")
    return pl.DataFrame({column: [getattr(catch, column) for catch in catches] for column in columns})


def specimens(
    truth: pl.DataFrame, codes: list[str], community: Community, barcodes: list[str]
) -> pl.DataFrame:
    species = pl.DataFrame({"species": [taxon.species for taxon in community.taxa], "sequence": barcodes})
    bins = species.with_columns(bin_uri="BOLD:SIM" + pl.int_range(pl.len()).cast(pl.String).str.zfill(4))
    caught = truth.filter(pl.col("sample_code").is_in(codes)).join(bins, "species", maintain_order="left")
    return caught[np.repeat(np.arange(len(caught)), caught["count"])]
