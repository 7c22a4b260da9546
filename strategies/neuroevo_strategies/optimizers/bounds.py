"""Limits on the genes, which every built-in optimizer takes as its option `bounds`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import Floats, Indices, InputError, Mask, Optimizer
from neuroevo.storage import stored

Bounds: TypeAlias = tuple[ArrayLike, ArrayLike]

_LARGEST = np.finfo(np.float32).max


@stored("Box", options=("given", "low", "high"))
@dataclass(frozen=True)
class Box:
    """The genes that lie between two limits.

    Attributes:
        given: The limits as the user gave them. Each is a number or an array (genes,).
        low, high: The nearest finite float32 values inside those limits. Networks are scored in
            float32, and rounding cannot carry a gene across these.
    """

    given: tuple[Any, ...]
    low: Floats
    high: Floats

    @classmethod
    def of(cls, bounds: Bounds) -> Self:
        """Check a pair (low, high), and return its box."""
        try:
            given = [np.array(limit, float) for limit in bounds]
            low, high = np.clip(np.broadcast_arrays(*given), -_LARGEST, _LARGEST)
        except (TypeError, ValueError):
            low = None
        if low is None or low.ndim > 1 or not low.size or isinstance(bounds, str):
            raise InputError(
                "bounds must be a pair (low, high) of numbers, or of equally long lists with a "
                f"value for each gene, as in (-1, 1); not {bounds!r}."
            )
        low, high = _rounded_up(low), -_rounded_up(-high)
        if not (low < high).all():
            raise InputError(
                f"bounds must have each low below its high, also in float32, unlike {bounds!r}. "
                "For a side without a limit, give -inf or inf."
            )
        return cls(tuple(x if x.ndim else float(x) for x in given), low, high)

    def clip(self, genes: Floats) -> Floats:
        """Return the nearest genes inside the box, (..., genes). A NaN becomes the lower limit."""
        if self.low.ndim and len(self.low) != genes.shape[-1]:
            raise InputError(
                f"bounds has values for {len(self.low)} genes, but there are {genes.shape[-1]}. "
                "Give a value for each gene, or one number for all."
            )
        return np.asarray(np.fmin(np.fmax(genes, self.low), self.high))

    def reflect(self, genes: Floats) -> Floats:
        """Mirror each gene that lies outside the box at the walls, until it is inside."""
        if ((clipped := self.clip(genes)) == genes).all():
            return clipped
        inside, _ = mirrored(genes, self.low.astype(float), self.high.astype(float))
        return self.clip(inside.astype(clipped.dtype))


def _rounded_up(values: Floats) -> Floats:
    nearest = values.astype(np.float32)
    return np.where(nearest < values, np.nextafter(nearest, _LARGEST), nearest)


@np.errstate(invalid="ignore")
def mirrored(values: Floats, low: Floats, high: Floats) -> tuple[Floats, Mask]:
    """Mirror values into the range, and also mark those mirrored an odd number of times."""
    width, is_below = high - low, values < low
    beyond = np.where(is_below, low - values, values - high)
    crossings, rest = np.divmod(beyond, width)
    is_odd, is_outside = crossings % 2 == 0, beyond > 0
    images = np.where(is_below == is_odd, low + rest, high - rest)
    return np.where(is_outside, images, values), is_outside & is_odd


class Folding:
    """A smooth map from all vectors onto a box, for a search that must not see the walls.

    Clipping makes the loss flat beyond a wall, which misleads the adaptation of a step size. This
    map mirrors at the walls instead, and follows a parabola near each, so that an optimum on a wall
    becomes an ordinary smooth minimum. Away from the walls it is linear. It is the idea of
    `BoundTransform` in Hansen's `cma` package.

    `sigma` is the search's first step size. A gene whose range is under four such steps is scaled
    down, because steps that are longer than the range would land at random.
    """

    def __init__(self, box: Box, sigma: float) -> None:
        self.box, self.low, self.high = box, box.low.astype(float), box.high.astype(float)
        self.scale = np.minimum(1.0, (self.high - self.low) / (4 * sigma))
        # The parabola spans this much of the box. The mirrors stand as far outside it.
        self.margin = self.scale * sigma / 2

    def genes(self, points: Floats) -> Floats:
        """Return the genes that points of the search space stand for, (..., genes)."""
        y, _ = self._mirrored(points)
        return self.box.clip(y + self._bend(y - self.low) - self._bend(self.high - y))

    def points(self, genes: Floats, near: Floats | None = None) -> Floats:
        """Return the points that stand for the genes, choosing the mirror images next to `near`."""
        x = self.box.clip(genes).astype(float)
        y = x - self._unbend(x - self.low) + self._unbend(self.high - x)
        if near is None:
            return np.asarray(y / self.scale)
        image, is_reversed = self._mirrored(near)
        return np.asarray(near + np.where(is_reversed, image - y, y - image) / self.scale)

    def _mirrored(self, points: Floats) -> tuple[Floats, Mask]:
        return mirrored(points * self.scale, self.low - self.margin, self.high + self.margin)

    def _bend(self, distance: Floats) -> Floats:
        return np.asarray(np.maximum(self.margin - distance, 0) ** 2 / (4 * self.margin))

    def _unbend(self, distance: Floats) -> Floats:
        return np.asarray(np.maximum(np.sqrt(self.margin) - np.sqrt(distance), 0) ** 2)


@stored("Bounded", added={"bounds": None}, derived=("_box",))
class Bounded(Optimizer):
    """An optimizer with the option `bounds`. Its constructor calls `keep_within`.

    Only the constructor's argument counts. A subclass may keep an attribute `bounds` of its own.
    """

    bounds: Any = None
    _box: Box | None = None

    def keep_within(self, bounds: Bounds | None) -> None:
        """Check and store the option `bounds`. A subclass's constructor calls this."""
        if bounds is not None:
            self._box = Box.of(bounds)
            self.bounds = self._box.given

    def within_bounds(self, genes: Floats) -> Floats:
        """Return the nearest genes within `bounds`, (..., genes)."""
        return genes if self._box is None else self._box.clip(genes)

    def for_block(self, block: Indices, mask: Mask) -> Self:
        """Copy this template, and cut its bounds and its operators' lists down to one block."""
        fitted, box = self, self._box
        if box is not None and box.low.ndim:
            live = np.flatnonzero(mask)
            if len(box.low) not in (len(mask), len(live)):
                raise InputError(
                    f"bounds has values for {len(box.low)} genes, but the network has {len(mask)}, "
                    f"of which {len(live)} are live. Give a value for each, or one number for all."
                )
            places = block if len(box.low) == len(mask) else live.searchsorted(block)
            fitted = self._copy()
            fitted.keep_within((box.low[places], box.high[places]))
        return super(Bounded, fitted).for_block(block, mask)

    def check_unchanged(self) -> None:
        """Refuse to start if an option, `bounds` included, was assigned after the constructor."""
        super().check_unchanged()
        is_built_in = type(self).__module__.startswith(__package__)
        if is_built_in and self.bounds is not (self._box and self._box.given):
            kind = type(self).__name__
            raise InputError(
                f"bounds was changed after this {kind} was built, which it would not notice. "
                f"Build another: {kind}(bounds={self.bounds!r})."
            )
