"""Small pictures of animals and debris, drawn from a few shapes, that trays are composed of."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Sprite:
    """Colour multiplied by opacity, then opacity, from 0 to 255; and the outline that an annotator draws."""

    rgba: NDArray[np.uint8]
    mask: NDArray[np.bool_]


@dataclass(frozen=True)
class _BodyPlan:
    """Usual proportions, in body lengths."""

    girth: float
    leg_length: float
    wing_length: float = 0.0
    wing_opacity: float = 0.25
    antenna_length: float = 0.25
    legs: int = 6
    head: bool = True


_PLANS = {
    "Diptera": _BodyPlan(0.28, 0.65, 0.8, antenna_length=0.15),
    "Hymenoptera": _BodyPlan(0.2, 0.6, 0.7, antenna_length=0.6),
    "Hemiptera": _BodyPlan(0.38, 0.35, 0.75, 0.55),
    "Coleoptera": _BodyPlan(0.42, 0.35),
    "Lepidoptera": _BodyPlan(0.24, 0.35, 1.0, 0.8, 0.45),
    "Entomobryomorpha": _BodyPlan(0.24, 0.22, antenna_length=0.4),
    "Araneae": _BodyPlan(0.45, 1.1, antenna_length=0.15, legs=8, head=False),
    "Opiliones": _BodyPlan(0.6, 2.4, antenna_length=0.2, legs=8, head=False),
    "Mesostigmata": _BodyPlan(0.7, 0.4, antenna_length=0.1, legs=8, head=False),
    "Psocodea": _BodyPlan(0.34, 0.35, 0.95, antenna_length=0.6),
    "Thysanoptera": _BodyPlan(0.2, 0.2, 0.6, antenna_length=0.2),
}
ORDERS = tuple(_PLANS)
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 20, endpoint=False))


class _Sketch:
    """Shapes on the complex plane, in the order in which they are painted."""

    def __init__(self) -> None:
        self._shapes: list[tuple[NDArray[np.complex128], tuple[float, ...], float]] = []

    def shape(self, points: ArrayLike, colour: NDArray, opacity: float = 1, width: float = 0) -> None:
        """A filled polygon, or a line if it has a width."""
        self._shapes.append((np.asarray(points, complex), (*(colour * opacity), 255 * opacity), width))

    def oval(
        self, start: complex, end: complex, girth: float, colour: NDArray, opacity: float = 1, pear: float = 0
    ) -> None:
        along = end - start
        outline = _CIRCLE.real * abs(along) + 1j * _CIRCLE.imag * girth * (1 + pear * _CIRCLE.real)
        self.shape((start + end + outline * along / abs(along)) / 2, colour, opacity)

    def render(self, rng: np.random.Generator, unit_px: float) -> Sprite:
        """Turned at random, drawn large and then shrunk, so that thin parts fade as they do in a photo."""
        zoom = 4 if unit_px < 25 else 2 if unit_px < 120 else 1
        turn = unit_px * zoom * np.exp(2j * np.pi * rng.random())
        every = np.concatenate([points for points, _, _ in self._shapes]) * turn
        margin = 2 * zoom + unit_px * zoom * max(width for _, _, width in self._shapes)
        corner = complex(every.real.min() - margin, every.imag.min() - margin)
        width, height = (math.ceil((np.ptp(part) + 2 * margin) / zoom) for part in (every.real, every.imag))
        canvas = np.zeros((height * zoom, width * zoom, 4), np.uint8)
        for points, colour, line in self._shapes:
            corners = (points * turn - corner).view(float).reshape(-1, 2).round().astype(np.int32)
            if line:
                cv2.polylines(canvas, [corners], False, colour, max(1, round(line * unit_px * zoom)))
            else:
                cv2.fillPoly(canvas, [corners], colour)
        covered = cv2.resize(
            (canvas[..., 3] > 0).astype(np.float32), (width, height), interpolation=cv2.INTER_AREA
        )
        rgba = np.asarray(cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
        grain = rng.uniform(0.6, 1.25, (rng.integers(3, 14), rng.integers(3, 14))).astype(np.float32)
        mottled = rgba[..., :3] * cv2.resize(grain, (width, height))[..., None]
        rgba[..., :3] = np.minimum(mottled, rgba[..., 3:])
        return Sprite(rgba, main_part(covered))


def main_part(covered: NDArray) -> NDArray[np.bool_]:
    """The largest piece of what is mostly covered. Legs thinner than a pixel are not outlined."""
    solid = (covered >= 0.45 * covered.max()).astype(np.uint8)
    _, pieces, measures, _ = cv2.connectedComponentsWithStats(solid)
    return pieces == 1 + measures[1:, cv2.CC_STAT_AREA].argmax()


def draw_animal(rng: np.random.Generator, order: str, length_px: float) -> Sprite:
    plan = _PLANS.get(order, _PLANS["Diptera"])
    girth = plan.girth * rng.lognormal(0, 0.2)
    colour, sketch = _cuticle(rng), _Sketch()
    on_its_side = plan.head and rng.random() < 0.5
    sides = (1, 1) if on_its_side else (1, -1)

    if plan.wing_length:
        spread, span = rng.uniform(0.1, 1.4), plan.wing_length * rng.lognormal(0, 0.15)
        opacity = min(1, plan.wing_opacity * rng.lognormal(0, 0.35))
        for side in sides:
            tip = 0.15 - span * np.exp(1j * side * (spread + rng.normal(0, 0.25)))
            _wing(sketch, rng, 0.15, tip, colour, opacity)
    reach, thickness = 0.85 * plan.leg_length * rng.lognormal(0, 0.3), rng.uniform(0.012, 0.04)
    for leg, heading in enumerate(np.repeat(np.linspace(0.7, 2.4, plan.legs // 2), 2)):
        if rng.random() < 0.85:
            joints = _bent_line(rng, 0.15, sides[leg % 2] * heading, reach, 3, 0.65)
            sketch.shape(joints, colour * 1.15, 0.85, thickness * 0.7)
            sketch.shape(joints[:2], colour, 0.95, thickness * 1.4)
            foot = _bent_line(rng, joints[-1], np.angle(joints[-1] - joints[-2]), reach / 4, 6, 0.45)
            sketch.shape(foot, colour * rng.uniform(0.6, 1.4), 0.85, thickness * rng.uniform(0.3, 0.8))
    for side in (1, -1):
        feeler = _bent_line(rng, 0.47, side * 0.6, plan.antenna_length * rng.lognormal(0, 0.3), 5, 0.25)
        sketch.shape(feeler, colour, 0.85, 0.015)

    tail = 0.08 - 0.58 * np.exp(1j * rng.normal(0, 0.35 if on_its_side and girth < 0.35 else 0.06))
    sketch.oval(0.1, tail, girth, colour * rng.uniform(0.9, 1.4), pear=rng.uniform(-0.3, 0.2))
    for along in np.linspace(0.3, 0.75, rng.integers(0, 5)):
        across = 0.36j * girth * tail / abs(tail)
        middle = 0.1 + along * (tail - 0.1)
        sketch.shape([middle - across, middle + across], colour * 0.6, 1, 0.025)
    sketch.oval(-0.02, 0.36 if plan.head else 0.45, girth * rng.uniform(0.75, 1.1), colour * 0.8)
    if plan.head:
        head = min(girth, 0.3) * rng.uniform(0.6, 0.9)
        sketch.oval(0.33, 0.5, head, colour * 0.7)
        for eye in (0.3j, -0.3j):
            sketch.oval(0.39 + eye * head, 0.48 + eye * head, head * 0.4, colour * 0.3)
    return sketch.render(rng, length_px)


def draw_debris(rng: np.random.Generator, px_per_mm: float) -> Sprite:
    """A speck, a fibre, a lost leg or wing, a bubble, a stain or a piece of a plant."""
    colour, sketch = _cuticle(rng), _Sketch()
    kind = rng.choice(7, p=(0.5, 0.08, 0.13, 0.09, 0.05, 0.05, 0.1))
    size_mm = (0.2, 4, 2, 1.8, 0.9, 1.5, 1.1)[kind] * rng.lognormal(0, 0.45)
    if kind == 1:
        sketch.shape(_bent_line(rng, 0, 0, 1, 14, 0.3), rng.uniform(20, 130, 3), 0.7, 0.012)
    elif kind == 2:
        joints = _bent_line(rng, 0, 0, 1, 3, 0.8)
        sketch.shape(joints, colour, 0.85, 0.025)
        sketch.shape(joints[:2], colour, 0.95, 0.05)
    elif kind == 3:
        _wing(sketch, rng, 0, 1, colour, rng.uniform(0.12, 0.45))
    elif kind == 4:
        sketch.shape(np.append(_CIRCLE, 1) / 2, np.full(3, 70.0), rng.uniform(0.2, 0.7), 0.07)
    elif kind == 5:
        sketch.oval(0, 1, rng.uniform(0.5, 1), colour, rng.uniform(0.05, 0.2))
    else:
        corners = np.exp(1j * np.sort(rng.uniform(0, 2 * np.pi, 8))) * rng.uniform(0.25, 0.6, 8)
        tint = colour if rng.random() < 0.6 else np.array([0.8, 1, 0.45]) * rng.uniform(40, 150)
        sketch.shape(corners.real + 1j * corners.imag * rng.uniform(0.4, 1), tint, rng.uniform(0.5, 1))
    return sketch.render(rng, max(1.5, size_mm * px_per_mm))


def _cuticle(rng: np.random.Generator) -> NDArray[np.float64]:
    """From black to amber."""
    warmth = rng.uniform(0.2, 1)
    return rng.uniform(25, 150) * np.array([1, 1 - 0.3 * warmth, 1 - 0.7 * warmth])


def _bent_line(
    rng: np.random.Generator, start: complex, heading: float, length: float, parts: int, bend: float
) -> NDArray[np.complex128]:
    steps = np.exp(1j * (heading + rng.normal(0, bend, parts).cumsum())) * length / parts
    return start + np.append(0, steps.cumsum())


def _wing(
    sketch: _Sketch, rng: np.random.Generator, root: complex, tip: complex, colour: NDArray, opacity: float
) -> None:
    along = tip - root
    sketch.oval(root, tip, abs(along) * rng.uniform(0.28, 0.45), colour, opacity, pear=0.35)
    for fan in (-0.14, 0, 0.14):
        sketch.shape([root, root + 0.88 * along * np.exp(1j * fan)], colour, min(1, opacity * 1.7), 0.008)
