"""What the classifier learns from: labelled masks, or else specimen photos."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.errors import Problem
from traplake.lake.files import stamp_of
from traplake.lake.run import Run, Task
from traplake.lake.store import key_of
from traplake.lake.tables.common import RANKS
from traplake.lake.tables.samples import SAMPLES
from traplake.lake.tables.specimens import SPECIMEN_IMAGES, SPECIMENS, TAXA, TAXON_NAMES
from traplake.lake.tables.vision import ANNOTATIONS
from traplake.models.classifier import AT_HAND, crops, trays
from traplake.models.classifier.features import SIZE_COLUMNS
from traplake.models.classifier.groups import FEWEST_LABELS, Groups, Lineage, choose_groups, lineage_of
from traplake.models.classifier.model import UNLABELLED, Sample
from traplake.vision.detections import Detections
from traplake.vision.mask_rows import BOX_COLUMNS
from traplake.vision.scores import match

# More than this teaches nothing new, and would slow every run of a large study.
_MOST_SAMPLES = 60
_MOST_PHOTOS_OF_A_TAXON = 300


@dataclass(frozen=True)
class MaskLesson:
    """Labelled masks, each lending its label to the detection that covers it.

    Learning from detections means that the cross-validation meets the same boxes as the counting.
    """

    groups: Groups
    masks: pl.DataFrame
    name = "masks"

    @classmethod
    def find(cls, run: Run) -> "MaskLesson | None":
        masks = run.scan(ANNOTATIONS).filter(pl.col("coarse_class") == "arthropod", ~pl.col("crowd"))
        labelled = masks.drop_nulls("taxon").select(trays.OWNER).unique().collect()["owner"]
        owners = sorted(labelled, key=key_of)[:_MOST_SAMPLES]
        rows = masks.select(trays.OWNER, "image_id", "taxon", *BOX_COLUMNS).filter(
            pl.col("owner").is_in(owners)
        )
        chosen, lineages = rows.drop_nulls(BOX_COLUMNS).collect(), _label_lineages(run)
        tally = chosen.drop_nulls("taxon").group_by("owner", "taxon").len()
        groups = choose_groups((owner, lineages[taxon], count) for owner, taxon, count in tally.iter_rows())
        places = {taxon: groups.position(lineages[taxon]) for taxon in tally["taxon"].unique()}
        label = pl.col("taxon").replace_strict(places, default=UNLABELLED, return_dtype=pl.Int64)
        return cls(groups, chosen.with_columns(label=label)) if len(groups.lineages) > 1 else None

    def samples(
        self, run: Run, photos: Mapping[str, list[trays.Photo]], dna: Mapping[str, np.ndarray]
    ) -> list[Sample]:
        masks = self.masks.partition_by("image_id", as_dict=True)
        samples = []
        for owner in self.masks["owner"].unique().sort():
            if annotated := [photo for photo in photos.get(owner, ()) if (photo.image_id,) in masks]:
                labels = np.concatenate([_lend_labels(masks[photo.image_id,], photo) for photo in annotated])
                samples.append(Sample(owner, trays.features_of(annotated), labels, dna.get(owner)))
        return samples


def _label_lineages(run: Run) -> dict[str, Lineage]:
    taxa = run.scan(TAXA).select("taxon_id", *RANKS)
    names = run.scan(TAXON_NAMES).join(taxa, "taxon_id", "left").select("name", "taxon_id", *RANKS).collect()
    finest = run.settings.classifier.rank
    return {
        name: lineage_of(ranks, finest) if taxon_id else ((None, name),)
        for name, taxon_id, *ranks in names.iter_rows()
    }


def _lend_labels(masks: pl.DataFrame, photo: trays.Photo) -> np.ndarray:
    truth = Detections.from_boxes(photo.size, masks.select(BOX_COLUMNS).to_numpy())
    matches = match(truth, Detections.from_boxes(photo.size, photo.boxes), "box", ious=[0.3])
    labels = np.empty(len(photo.boxes), np.int64)
    labels[matches.order] = np.append(masks["label"].to_numpy(), UNLABELLED)[matches.truth[0, 0]]
    return labels


@dataclass(frozen=True)
class SpecimenLesson:
    """Photos of named specimens that are on disk. They come from another camera, so size is ignored."""

    groups: Groups
    photos: pl.DataFrame
    name = "specimen photos"

    @classmethod
    def find(cls, run: Run) -> "SpecimenLesson | None":
        finest = run.settings.classifier.rank
        ranks = RANKS[: RANKS.index(finest) + 1]
        at_hand = run.scan(SPECIMEN_IMAGES).filter(AT_HAND)
        photos = (
            at_hand.join(run.scan(SPECIMENS).select("specimen_id", "sample_code", *ranks), "specimen_id")
            .select("uri", *ranks, owner=pl.coalesce("sample_code", "specimen_id"))
            .sort("uri", "owner")
            .unique("uri", keep="first", maintain_order=True)
            # One photo from each sample in turn, so that the few that are taken come from many.
            .sort(pl.int_range(pl.len()).over("owner", *ranks), "uri")
            .filter(pl.int_range(pl.len()).over(ranks) < _MOST_PHOTOS_OF_A_TAXON)
            .collect()
        )
        present = pl.Series(
            [stamp_of(run.locate(uri)) is not None for uri in photos["uri"]], dtype=pl.Boolean
        )
        if absent := photos.filter(~present)["uri"].to_list():
            message = f"{len(absent):,} specimen photo(s), such as {absent[0]}, are not there to learn from."
            run.problems.append(Problem("warning", message))
        photos = photos.filter(present)
        lineages = [lineage_of(names, finest) for names in photos.select(ranks).iter_rows()]
        groups = choose_groups(
            (owner, name, 1) for owner, name in zip(photos["owner"], lineages, strict=True)
        )
        labels = pl.Series([groups.position(lineage) for lineage in lineages], dtype=pl.Int64)
        return cls(groups, photos.with_columns(label=labels)) if len(groups.lineages) > 1 else None

    def samples(
        self, run: Run, photos: Mapping[str, list[trays.Photo]], dna: Mapping[str, np.ndarray]
    ) -> list[Sample]:
        labelled = self.photos.filter(pl.col("label") != UNLABELLED)
        rows = {uri: (owner, label) for uri, owner, label in labelled.select("uri", "owner", "label").rows()}
        backbone, tasks = run.settings.classifier.backbone, [Task(uri, None, (uri,)) for uri in rows]
        key = (crops.VERSION, backbone)
        by_owner = defaultdict(list)
        for result in run.per_file("specimen_crops", crops.describe_specimen, tasks, backbone, key=key).done:
            owner, label = rows[result.task.name]
            by_owner[owner].append((crops.features_of(result)[0], label))
        samples = []
        for owner in sorted(by_owner):
            features, labels = map(np.array, zip(*by_owner[owner], strict=True))
            features[:, :SIZE_COLUMNS] = 0
            samples.append(Sample(owner, features, labels, dna.get(owner)))
        return samples


def sorted_truth(run: Run, groups: Groups) -> dict[str, np.ndarray]:
    """Specimens by group in each fully sorted sample."""
    codes = run.scan(SAMPLES).filter("fully_sorted").select("sample_code")
    tally = groups.tally(run.scan(SPECIMENS).join(codes, "sample_code"), pl.len())
    return {code: counts[:, 0] for code, counts in tally.items() if counts.sum() >= FEWEST_LABELS}
