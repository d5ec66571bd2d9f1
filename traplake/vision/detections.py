"""The masks found in, or drawn on, one photo. Memory follows their outlines, not the photo's size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Size = tuple[int, int]
"""Width and height in pixels."""
Pixels = NDArray[np.uint8]
"""A photo as height × width × RGB."""
Integers = NDArray[np.int64]
Numbers = NDArray[np.float64]


def spans(starts: Integers, lengths: Integers) -> Integers:
    """The ranges `start, start + 1, …` of these lengths, joined."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def column(values: Sequence[Any]) -> NDArray[Any]:
    """Values for `Detections.data` that NumPy must take as they are, such as lists and None."""
    return np.fromiter(values, object, len(values))


@dataclass(frozen=True, eq=False)
class Detections:
    """Masks as vertical runs of pixels. Masks may overlap, and one may be empty.

    Build one with a `from_` method. Index it like an array: `found[found.scores >= 0.5]`.
    """

    size: Size
    runs: NDArray[np.int32]
    """Rows of (x, top, bottom), bottom excluded; ordered by mask, then x, then top."""
    offsets: Integers
    """Mask `i` is `runs[offsets[i] : offsets[i + 1]]`."""
    scores: Numbers
    data: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further arrays with one row per mask. `box` and `area` hold what a COCO file states."""

    @classmethod
    def from_runs(
        cls, size: Size, owners: ArrayLike, runs: ArrayLike, count: int, scores: ArrayLike | None = None
    ) -> Detections:
        """From ordered runs and the mask that owns each. What lies outside the photo is cut off."""
        rows = np.asarray(runs, np.int64).reshape(-1, 3)
        x, top, bottom = rows[:, 0], rows[:, 1].clip(0, size[1]), rows[:, 2].clip(0, size[1])
        inside = (x >= 0) & (x < size[0]) & (top < bottom)
        offsets = np.searchsorted(np.asarray(owners, np.int64)[inside], np.arange(count + 1))
        kept = np.stack([x[inside], top[inside], bottom[inside]], axis=1).astype(np.int32)
        values = np.ones(count) if scores is None else np.asarray(scores, np.float64).reshape(count)
        return cls((int(size[0]), int(size[1])), kept, offsets, values)

    @classmethod
    def empty(cls, size: Size) -> Detections:
        return cls.from_runs(size, [], [], 0)

    @classmethod
    def from_crops(
        cls, size: Size, corners: ArrayLike, crops: Iterable[NDArray[Any]], scores: ArrayLike | None = None
    ) -> Detections:
        """From small 2-D masks and the (x, y) of each one's top left pixel in the photo."""
        parts = [_runs_of(crop) for crop in crops]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        shifts = np.asarray(corners, np.int64).reshape(-1, 2)[:, [0, 1, 1]]
        runs = np.concatenate([np.empty((0, 3), np.int64), *parts]) + shifts[owners]
        return cls.from_runs(size, owners, runs, len(parts), scores)

    @classmethod
    def from_masks(cls, masks: ArrayLike, scores: ArrayLike | None = None) -> Detections:
        """From a stack of count × height × width, as models give for one tile."""
        stack = np.asarray(masks)
        count, height, width = stack.shape
        return cls.from_crops((width, height), np.zeros((count, 2)), stack, scores)

    @classmethod
    def from_labels(cls, labels: NDArray[Any], scores: ArrayLike | None = None) -> Detections:
        """From an image in which mask `i` has the value `i + 1` and the background 0."""
        height, width = labels.shape
        changes = np.empty((height + 1, width), bool)
        changes[0], changes[-1] = labels[0] != 0, labels[-1] != 0
        np.not_equal(labels[1:], labels[:-1], out=changes[1:-1])
        y, x = np.divmod(np.flatnonzero(changes), width)
        by_column = np.argsort(x, kind="stable")
        x, y = x[by_column], y[by_column]
        owners = np.where(y < height, labels[y.clip(max=height - 1), x], 0).astype(np.int64) - 1
        starts = np.flatnonzero(owners >= 0)
        starts = starts[np.argsort(owners[starts], kind="stable")]
        count = int(owners.max(initial=-1)) + 1 if scores is None else np.size(scores)
        runs = np.stack([x[starts], y[starts], y[starts + 1]], axis=1)
        return cls.from_runs((width, height), owners[starts], runs, count, scores)

    @classmethod
    def from_boxes(cls, size: Size, boxes: ArrayLike, scores: ArrayLike | None = None) -> Detections:
        """Filled rectangles from rows of (x0, y0, x1, y1)."""
        edges = np.asarray(boxes, np.float64).reshape(-1, 4).clip(0, np.tile(size, 2))
        x0, y0, x1, y1 = np.floor(edges + 0.5).astype(np.int64).T
        widths = (x1 - x0).clip(min=0)
        owners = np.repeat(np.arange(len(edges)), widths)
        runs = np.stack([spans(x0, widths), y0[owners], y1[owners]], axis=1)
        return cls.from_runs(size, owners, runs, len(edges), scores)

    @classmethod
    def concatenate(cls, size: Size, parts: Sequence[Detections]) -> Detections:
        """The masks of all parts, which must be in the same frame, with the data that they all have."""
        if not (parts := [part for part in parts if len(part)] or parts[:1]):
            return cls.empty(size)
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        shared = [name for name in parts[0].data if all(name in part.data for part in parts)]
        return cls(
            size,
            np.concatenate([part.runs for part in parts]),
            np.append(0, np.cumsum(lengths)),
            np.concatenate([part.scores for part in parts]),
            {name: np.concatenate([part.data[name] for part in parts]) for name in shared},
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Any) -> Detections:
        chosen = np.atleast_1d(np.arange(len(self))[which])
        lengths = np.diff(self.offsets)[chosen]
        runs = self.runs[spans(self.offsets[chosen], lengths)]
        data = {name: values[chosen] for name, values in self.data.items()}
        return Detections(self.size, runs, np.append(0, np.cumsum(lengths)), self.scores[chosen], data)

    @property
    def owners(self) -> Integers:
        """The mask of each run."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @cached_property
    def areas(self) -> Integers:
        """Pixels in each mask."""
        covered = np.append(0, np.cumsum(self.runs[:, 2] - self.runs[:, 1], dtype=np.int64))
        return np.diff(covered[self.offsets])

    @cached_property
    def bounds(self) -> Integers:
        """Rows of (x0, y0, x1, y1) around each mask's pixels, ends excluded; zeros for an empty mask."""
        bounds = np.zeros((len(self), 4), np.int64)
        filled = np.flatnonzero(np.diff(self.offsets))
        first, last = self.offsets[filled], self.offsets[filled + 1] - 1
        x, top, bottom = self.runs.T
        edges = [x[first], np.minimum.reduceat(top, first), x[last] + 1, np.maximum.reduceat(bottom, first)]
        bounds[filled] = np.stack(edges, axis=1)
        return bounds

    @property
    def boxes(self) -> Numbers:
        """Rows of (x0, y0, x1, y1): as a COCO file states them, or else the bounds."""
        return self.data["box"] if "box" in self.data else self.bounds.astype(np.float64)

    def crop(self, index: int) -> NDArray[np.bool_]:
        """One mask within its `bounds`."""
        x0, y0, x1, y1 = self.bounds[index]
        x, top, bottom = self.runs[self.offsets[index] : self.offsets[index + 1]].T
        steps = np.zeros((y1 - y0 + 1, x1 - x0), np.int8)
        steps[top - y0, x - x0] = 1
        steps[bottom - y0, x - x0] -= 1
        return np.cumsum(steps[:-1], axis=0, dtype=np.int8).view(np.bool_)

    def crops(self) -> Iterator[NDArray[np.bool_]]:
        return map(self.crop, range(len(self)))

    def labels(self) -> NDArray[np.int32]:
        """The photo with `i + 1` on mask `i` and 0 elsewhere. Where masks overlap, the later one shows."""
        labels = np.zeros(self.size[::-1], np.int32)
        for index, (x0, y0, x1, y1) in enumerate(self.bounds):
            labels[y0:y1, x0:x1][self.crop(index)] = index + 1
        return labels

    def moved(self, dx: int, dy: int, size: Size) -> Detections:
        """Shifted into another frame and cut to it. A mask that falls outside stays, empty."""
        runs = self.runs + np.array([dx, dy, dy])
        return self.reshaped(Detections.from_runs(size, self.owners, runs, len(self)))

    def reshaped(self, masks: Detections) -> Detections:
        """These scores and labels on other masks. What a file stated of their shape is dropped."""
        data = {name: values for name, values in self.data.items() if name not in ("box", "area", "polygons")}
        return replace(masks, scores=self.scores, data=data)

    def with_scores(self, scores: ArrayLike) -> Detections:
        return replace(self, scores=np.asarray(scores, np.float64).reshape(len(self)))

    def with_data(self, **arrays: ArrayLike) -> Detections:
        return replace(self, data={**self.data, **{name: np.asarray(rows) for name, rows in arrays.items()}})


def _runs_of(crop: NDArray[Any]) -> Integers:
    height, width = crop.shape
    columns = np.zeros((width, height + 2), bool)
    columns[:, 1:-1] = crop.T
    x, y = np.divmod(np.flatnonzero(columns[:, 1:] != columns[:, :-1]), height + 1)
    runs = np.empty((len(x) // 2, 3), np.int64)
    runs[:, 0], runs[:, 1], runs[:, 2] = x[::2], y[::2], y[1::2]
    return runs
