"""Repeats the training of the shipped weights, and resumes if it was stopped.

    python -m benchmarks.train_shipped [trays]

The first stage sees composed trays only; `trays` stops after it. The second adds the sticky cards,
and the third smaller and fainter views.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks import train_data
from benchmarks.common import data_folder, work_folder
from benchmarks.sam import WEIGHTS
from traplake.lake import files
from traplake.models.box_masks import SHEET_SIDE, masks_for_boxes
from traplake.models.sam import Sam
from traplake.models.training_trial import counting_threshold
from traplake.models.traynet.detector import SHIPPED, TrayNet
from traplake.models.traynet.fitting import Schedule, fit
from traplake.models.traynet.network import from_imagenet
from traplake.models.traynet.views import Example, Source
from traplake.models.traynet.weights import load_weights, save_weights, store_threshold
from traplake.simulate.trays import Tray, compose_tray
from traplake.vision import scores
from traplake.vision.coco_writer import write_coco
from traplake.vision.detections import Detections

TRAYS_SCHEDULE = Schedule(4000, 1e-3, norm_steps=3200, poor_share=0)
CARDS_SCHEDULE = Schedule(6500, 1e-3, seed=1, norm_steps=5200, poor_share=0)
POOR_VIEWS_SCHEDULE = Schedule(7500, 6e-4, seed=2)


def examples(photos: Iterable[Tray]) -> list[Example]:
    return [Example(photo.pixels, photo.animals) for photo in photos]


def trays(seeds: range, share: float = 1) -> Source:
    with multiprocessing.Pool(initializer=cv2.setNumThreads, initargs=[0]) as pool:
        return Source(pool.map(train_data.varied_tray, seeds), share)


def imagenet() -> Path:
    target = work_folder("traynet") / "imagenet.onnx"
    if not target.exists():
        torch.manual_seed(0)
        save_weights(from_imagenet(), target)
    return target


def stage(name: str, start: Path, sources: Callable[[], list[Source]], schedule: Schedule) -> Path:
    """The weights that a stage ends with. It is trained only if they are not there yet."""
    target = work_folder("traynet") / f"{name}.onnx"
    if not target.exists():
        began = time.monotonic()

        def log(values: Mapping[str, float], step: int) -> None:
            losses = ", ".join(f"{key} {value:.3g}" for key, value in values.items())
            print(f"{name}: step {step}, {time.monotonic() - began:.0f} s, {losses}", file=sys.stderr)

        networks, photos = load_weights(start), sources()
        fit(networks, photos, schedule, target.with_suffix(".checkpoint"), log)
        save_weights(networks, target, photos)
    return target


def trays_only() -> Path:
    """Weights that have seen no sticky card."""
    return stage("trays", imagenet(), lambda: [trays(range(200))], TRAYS_SCHEDULE)


def cards(share: float, bleach: float = 0) -> Source:
    return Source(examples(train_data.cards(data_folder(), held_back=False)), share, bleach=bleach)


def outlined_phone_cards() -> list[Tray]:
    masks = work_folder("traynet") / "phone_masks.json"
    if not masks.exists():
        sam = Sam(WEIGHTS, SHEET_SIDE, bfloat16=True)
        photos = train_data.read_set(data_folder() / "sticky-boxes" / "instances.json")
        write_coco(
            masks, ((name, masks_for_boxes(card.pixels, card.animals.boxes, sam)) for name, card in photos)
        )
    return train_data.phone_cards(data_folder(), masks, held_back=False)


def loosened(photo: Tray) -> Tray:
    """With masks 2 px wider all round, as the outlines of `sticky-masks` are drawn."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    animals = photo.animals[photo.animals.areas > 0]
    masks = (cv2.dilate(np.pad(mask, 2).view(np.uint8), disc) for mask in animals.crops())
    return Tray(photo.pixels, Detections.from_crops(animals.size, animals.bounds[:, :2] - 2, masks))


def all_sources(seeds: range) -> list[Source]:
    # One style of outline for each look: tight on white, and loose on a coloured card.
    # Bleached, the phone photos are the only real insects and dirt that are seen on white.
    phone = outlined_phone_cards()
    return [
        trays(seeds, 0.43),
        cards(0.35),
        Source(examples(map(loosened, phone)), 0.14, complete=False),
        Source(examples(phone), 0.08, complete=False, bleach=1),
    ]


def through_other_cameras(card: Tray) -> list[Tray]:
    """A card as it is, at 60% of its size, and at 60% of its contrast; with boxes for masks."""
    small = cv2.resize(card.pixels, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
    faint = (0.6 * card.pixels + 0.4 * np.median(card.pixels, axis=(0, 1))).astype(np.uint8)
    return [
        Tray(pixels, Detections.from_boxes(pixels.shape[1::-1], card.animals.boxes * scale))
        for pixels, scale in ((card.pixels, 1), (small, 0.6), (faint, 1))
    ]


def shipped() -> Path:
    with_cards = stage("cards", trays_only(), lambda: all_sources(range(200, 360)), CARDS_SCHEDULE)
    weights = stage("shipped", with_cards, lambda: all_sources(range(360, 520)), POOR_VIEWS_SCHEDULE)
    detector, data = TrayNet(weights), data_folder()
    # About as many animals on cards as on the tray. Users' cameras are never those of the training.
    photos = [seen for card in train_data.cards(data, held_back=True) for seen in through_other_cameras(card)]
    photos.append(compose_tray(train_data.cutouts(data, held_back=False), 1000, (2600, 1740), 320))
    matches = [scores.match(photo.animals, detector(photo.pixels), "box", [0.25]) for photo in photos]
    store_threshold(weights, round(counting_threshold(matches), 2))
    return weights


def ship(weights: Path) -> Path:
    files.write_bytes(SHIPPED, weights.read_bytes())
    return SHIPPED


if __name__ == "__main__":
    print(trays_only() if sys.argv[1:] == ["trays"] else ship(shipped()))
