"""Which annotated photos train and which are held out."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from traplake.vision.annotated import AnnotatedPhoto

_HELD_OUT_SHARE = 0.2


def with_splits(photos: Sequence[AnnotatedPhoto]) -> list[AnnotatedPhoto]:
    """Photos without a split train, unless their sample is held out.

    If none is `val`, a fifth of the training samples become so. A sample's photos stay together,
    and a single training sample is not held out.
    """
    given = {_group(photo): photo.split for photo in photos if photo.split in ("val", "test")}
    photos = [replace(photo, split=photo.split or given.get(_group(photo), "train")) for photo in photos]
    if any(photo.split == "val" for photo in photos):
        return photos
    groups = {_group(photo) for photo in photos if photo.split == "train" and len(photo.animals)}
    # Ordered by digest, the choice mostly stays as it was when samples are added.
    shuffled = sorted(groups, key=lambda group: hashlib.sha256(group.encode()).digest())
    held_out = set(shuffled[: max(round(len(groups) * _HELD_OUT_SHARE), len(groups) > 1)])
    return [
        replace(photo, split="val") if photo.split == "train" and _group(photo) in held_out else photo
        for photo in photos
    ]


def _group(photo: AnnotatedPhoto) -> str:
    return photo.sample_code or photo.image_id
