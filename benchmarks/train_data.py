"""The public sets that the shipped weights are fitted on, and the parts of them that are held back."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.common import data_folder
from traplake.models.traynet.views import Example
from traplake.simulate.community import simulate_community
from traplake.simulate.trays import Tray, compose_tray, compose_varied_tray, cut_out, simulate_tray
from traplake.simulate.trays_sprites import Sprite
from traplake.sources.coco import read_coco
from traplake.sources.coco_masks import masks_of
from traplake.sources.photos import read_photo

_ONE_IN = 8
"""Of cut-outs and of phone photos, one in this many is held back."""
_VALIDATION_CARDS = ("08038ade-04.jpg", "5595c586-10.jpg")


def read_set(coco_file: Path, photos: Path | None = None) -> Iterator[tuple[str, Tray]]:
    coco = read_coco(str(coco_file))
    for image in coco.images:
        pixels = read_photo(str((photos or coco_file.parent / "images") / Path(image.file_name).name))
        yield image.file_name, Tray(pixels, masks_of(coco, image))


@cache
def cutouts(data: Path, *, held_back: bool) -> list[Sprite]:
    photos = enumerate(read_set(data / "specimen-masks" / "instances.json"))
    chosen = (photo for number, (_, photo) in photos if (number % _ONE_IN == 0) == held_back)
    return [sprite for photo in chosen for sprite in cut_out(photo.pixels, photo.animals)]


def cards(data: Path, *, held_back: bool) -> list[Tray]:
    """Sticky cards with outlines. `val.json` is not read here: it is only ever scored."""
    photos = read_set(data / "sticky-masks" / "train.json")
    return [photo for name, photo in photos if (name in _VALIDATION_CARDS) == held_back]


def phone_cards(data: Path, masks: Path | None, *, held_back: bool) -> list[Tray]:
    """Phone photos of sticky cards, with their boxes or with the masks that a model drew in them."""
    folder = data / "sticky-boxes"
    photos = sorted(read_set(masks or folder / "instances.json", folder / "images"), key=lambda pair: pair[0])
    return [photo for number, (_, photo) in enumerate(photos) if (number % _ONE_IN == 0) == held_back]


def varied_tray(seed: int) -> Example:
    tray = compose_varied_tray(cutouts(data_folder(), held_back=False), seed, (1024, 1024))
    return Example(tray.pixels, tray.animals)


def plain_trays(sprites: list[Sprite], seeds: range) -> Iterator[Tray]:
    """In MassID45's look, and as crowded as its fullest tray."""
    return (compose_tray(sprites, seed, (2048, 1366), 200) for seed in seeds)


def drawn_trays(seed: int, count: int) -> Iterator[Tray]:
    """As in the demo."""
    community = simulate_community(seed, samples=count, animals=150)
    return (simulate_tray(catch, community.taxa, seed) for catch in community.catches)
