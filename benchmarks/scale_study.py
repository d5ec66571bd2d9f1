"""A simulated study of 100 times MassID45's samples, specimens and masks, as raw files.

Row counts are at full size. Photos are small, libraries shallow and the detector a stand-in, since
their cost is per file and is timed elsewhere.
"""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from traplake.simulate import reads
from traplake.simulate.bold import bcdm_records
from traplake.simulate.community import simulate_community
from traplake.simulate.study import sample_sheet, specimens, true_counts
from traplake.study_file import create_study
from traplake.vision.detections import Detections

SPECIES, SPECIMENS, MASKS, PAIRS = 3000, 780, 400, 1500
BATCH = 45
_SIDE_PX = 320
_CELLS = np.stack(np.divmod(np.arange(MASKS), 20), axis=1) * 16


def boxes(seed):
    return np.hstack([_CELLS, _CELLS + np.random.default_rng(seed).integers(4, 15, (MASKS, 2))])


def detect(pixels):
    """Stands in for a detector."""
    return Detections.from_boxes((_SIDE_PX, _SIDE_PX), boxes(int(pixels[:8, :8].sum())))


def write(folder: Path, samples: int) -> None:
    """`samples` in the study, and in `later/` the files of one more and a sheet that has it."""
    community = simulate_community(
        3, species=SPECIES, samples=samples + 1, sites=max(samples // 45, 1), animals=SPECIMENS, years=3
    )
    lineages = [list(taxon.lineage.values()) for taxon in community.taxa]
    barcodes = [reads.barcode(lineage) for lineage in lineages]
    truth, catches = true_counts(community), list(enumerate(community.catches))
    batches = [("inputs", catches[at : min(at + BATCH, samples)]) for at in range(0, samples, BATCH)]
    for place, batch in [*batches, ("later", catches[samples:])]:
        root, first = folder / place, batch[0][0]
        for kind in ("photos", "annotations", "specimens"):
            (root / kind).mkdir(parents=True, exist_ok=True)
        for number, catch in batch:
            _write_sample(root, number, catch, barcodes)
        sorted_out = specimens(truth, [catch.sample_code for _, catch in batch], community, barcodes)
        records = bcdm_records(sorted_out, first_number=first * 10 * SPECIMENS + 1)
        records.write_csv(root / "specimens" / f"{first}.tsv", separator="\t", null_value="None")
        (root / "annotations" / f"{first}.json").write_text(json.dumps(_coco(batch)))
    sheet = sample_sheet(community.catches)
    sheet.head(samples).write_csv(folder / "inputs" / "samples.csv")
    sheet.write_csv(folder / "later" / "samples.csv")
    reads.write_reference(folder / "inputs" / "reference.fasta", lineages)
    inputs = {
        "samples": "inputs/samples.csv",
        "images": "inputs/photos",
        "annotations": [{"file": "inputs/annotations"}],
        "specimens": "inputs/specimens",
        "reads": "inputs/reads",
        "reference": "inputs/reference.fasta",
    }
    vision = {"detector": "benchmarks.scale_study:detect"}
    create_study(folder, {"inputs": inputs, "samples": {"fully_sorted": True}, "vision": vision})


def _write_sample(root, number, catch, barcodes):
    caught = np.flatnonzero(catch.counts)
    mates = (root / "reads" / f"{catch.sample_code}_R{mate}.fastq.gz" for mate in (1, 2))
    amplicons = [reads.amplicon(barcodes[taxon]) for taxon in caught]
    reads.write_library(*mates, amplicons, catch.read_shares[caught], PAIRS, number)
    pixels = np.full((_SIDE_PX, _SIDE_PX), 235, np.uint8)
    for x0, y0, x1, y1 in boxes(number):
        pixels[y0:y1, x0:x1] = 40
    Image.fromarray(pixels).save(root / "photos" / f"{catch.sample_code}.jpg")


def _coco(batch):
    size = {"width": _SIDE_PX, "height": _SIDE_PX}
    outlines = (
        {"image_id": number, "category_id": 1, "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]]}
        for number, _ in batch
        for x0, y0, x1, y1 in boxes(number).tolist()
    )
    return {
        "images": [
            {"id": number, "file_name": f"{catch.sample_code}.jpg", **size} for number, catch in batch
        ],
        "annotations": [{"id": at, **outline} for at, outline in enumerate(outlines)],
        "categories": [{"id": 1, "name": "arthropod"}],
    }
