"""The crop classifier on `pitfall-crops`, five folds by sample.

python -m benchmarks.classifier [BACKBONE]...
"""

import sys
import time
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import polars as pl

from benchmarks.common import data_folder, print_table, work_folder
from traplake.models.classifier import crops
from traplake.models.classifier.features import PLAIN, describe, rescaled
from traplake.models.classifier.model import ALL_EVIDENCE, EVIDENCE, Sample
from traplake.models.classifier.validation import fit_ensemble, rival_errors, score

FOLDER = data_folder() / "pitfall-crops"
READ_RANKS = ("phylum", "subphylum", "class", "subclass", "superorder", "oorder")


def features_of(labels: pl.DataFrame, backbone: str) -> np.ndarray:
    kept = work_folder("classifier") / f"{backbone}-{crops.VERSION}.npy"
    if not kept.exists():
        with zipfile.ZipFile(FOLDER / "crops.zip") as archive:
            files = [np.frombuffer(archive.read(name), np.uint8) for name in labels["Label"]]
        pictures = [cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files]
        start = time.process_time()
        features = describe(pictures, backbone)
        print(f"{backbone}: {(time.process_time() - start) / len(files) * 1000:.2f} ms of CPU a crop\n")
        np.save(kept, rescaled(features, labels["width_px"].to_numpy() / [p.shape[1] for p in pictures]))
    return np.load(kept)


def samples_of(labels: pl.DataFrame, features: np.ndarray) -> list[Sample]:
    reads = pl.read_csv(FOLDER / "reads.csv", infer_schema=False).cast({"reads": pl.Int64})
    groups, positions = np.unique(labels["order_plus"].to_numpy(), return_inverse=True)
    samples = []
    for code in labels["Event"].unique().sort():
        own, clusters = (labels["Event"] == code).to_numpy(), reads.filter(event=code)
        by_group = [clusters.filter(pl.any_horizontal(pl.col(READ_RANKS) == group)) for group in groups]
        dna = np.array([(rows["reads"].sum(), rows.height) for rows in by_group], float)
        samples.append(Sample(code, features[own], positions[own], dna))
    return samples


def main() -> None:
    labels = pl.read_csv(FOLDER / "labels.csv", infer_schema=False).cast({"width_px": pl.Int64})
    group_count = labels["order_plus"].n_unique()
    for backbone in sys.argv[1:] or [PLAIN]:
        samples = samples_of(labels, features_of(labels, backbone))
        truth = {sample.code: np.bincount(sample.labels, minlength=group_count) for sample in samples}
        start = time.process_time()
        ensemble = fit_ensemble(samples, group_count)
        print(f"{backbone}: fitted and cross-validated in {time.process_time() - start:.1f} s of CPU\n")
        scores = score(ensemble, samples)

        # Hits by sample and kind of evidence, for ranges over samples.
        outcomes = [ensemble.for_sample(s.code).probabilities(s, list(EVIDENCE)) for s in samples]
        hits = np.array(
            [[(p.argmax(1) == s.labels).sum() for p in o] for s, o in zip(samples, outcomes, strict=True)]
        )
        sizes = np.array([len(sample.labels) for sample in samples])
        draws = np.random.default_rng(0).integers(len(samples), size=(2000, len(samples)))
        accuracy = 100 * hits[draws].sum(1) / sizes[draws].sum(1, keepdims=True)
        rows: list[list[object]] = [
            [
                name,
                f"{100 * found.accuracy:.1f}%",
                "{:.1f} to {:.1f}".format(*np.percentile(accuracy[:, at], [5, 95])),
                "{:+.1f} to {:+.1f}".format(*np.percentile(accuracy[:, at] - accuracy[:, 0], [5, 95])),
                found.count_error,
            ]
            for at, (name, found) in enumerate(scores.items())
        ]

        # The most that any DNA could add: every true specimen as one read and one cluster.
        perfect = [replace(sample, dna=np.column_stack([truth[sample.code]] * 2)) for sample in samples]
        ceiling = score(fit_ensemble(perfect, group_count), perfect)
        for name in ("crop and DNA", ALL_EVIDENCE):
            found = ceiling[name]
            rows.append(
                [
                    name.replace("DNA", "true counts"),
                    f"{100 * found.accuracy:.1f}%",
                    "",
                    "",
                    found.count_error,
                ]
            )
        rivals = rival_errors(truth, {sample.code: sample.dna for sample in samples})
        rows += [[name, "", "", "", error] for name, error in rivals.items()]
        print_table([backbone, "Accuracy", "90% range", "Gain over the crop, 90% range", "Count error"], rows)


if __name__ == "__main__":
    main()
