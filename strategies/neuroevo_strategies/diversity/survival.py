"""The three ways to choose who survives among several objectives, for the slot `survive`.

All three fill the places with whole Pareto ranks, best first. They differ in how they thin the rank
that does not fit.
"""

from __future__ import annotations

import functools
import heapq
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, compiled

__all__ = ["by_crowding", "by_hypervolume", "by_reference_lines"]


def _by_rank(points: Floats, k: int, thin: Callable[[Indices, Indices, int], Indices]) -> Indices:
    """Fill k places by rank. `thin(chosen, rank, places)` picks from the rank that does not fit."""
    import moocore

    ranks: Indices = moocore.pareto_rank(points)
    order = ranks.argsort(kind="stable")
    if k >= len(points):
        return order
    last = ranks[order[k - 1]]
    chosen = order[: np.count_nonzero(ranks < last)]
    return np.concatenate([chosen, thin(chosen, np.flatnonzero(ranks == last), k - len(chosen))])


def _scaled(points: Floats) -> Floats:
    """Return the points with each objective running from 0 to 1."""
    shifted = points / 2 - points.min(axis=0) / 2  # Halves cannot overflow.
    ranges = shifted.max(axis=0)
    return np.asarray(shifted / np.where(ranges, ranges, 1))


def by_crowding(points: Floats, k: int, *, rng: Generator) -> Indices:
    """Choose survivors as NSGA-II does, and return their indices, best rank first.

    The point with the smallest crowding distance is dropped, again and again. The distances are
    updated after each drop, as Kukkonen and Deb (2006) propose. That spreads the survivors more
    evenly than the single sort of the paper.

    Args:
        points: The candidates' objectives, (candidates, objectives).
        k: The number of survivors.
        rng: The run's random generator, which this operator does not use.
    """
    return _by_rank(points, k, lambda _, rank, n: rank[_thinned(_scaled(points[rank]), n, False)])


@compiled
def _thinned(points: Floats, k: int, by_volume: bool) -> Indices:
    """Return the k rows that stay. `by_volume` takes two objectives' exact hypervolume instead."""
    count, objectives = points.shape
    before, after = np.full((objectives, count), -1), np.full((objectives, count), -1)
    for j in range(objectives):
        order = np.argsort(points[:, j], kind="mergesort")
        for place in range(1, count):
            before[j, order[place]], after[j, order[place - 1]] = order[place - 1], order[place]

    def worth(i: int) -> float:
        total = 1.0 if by_volume else 0.0
        for j in range(objectives):
            if before[j, i] < 0 or after[j, i] < 0:
                return np.inf
            gap = points[after[j, i], j] - points[i if by_volume else before[j, i], j]
            total = total * gap if by_volume else total + gap
        return total

    heap, is_kept = [(worth(i), i) for i in range(count)], np.ones(count, np.bool_)
    heapq.heapify(heap)
    while count > k:
        listed, i = heapq.heappop(heap)
        if worth(i) > listed:  # A drop only ever raises its neighbours' worth.
            heapq.heappush(heap, (worth(i), i))
            continue
        is_kept[i], count = False, count - 1
        for j in range(objectives):
            if before[j, i] >= 0:
                after[j, before[j, i]] = after[j, i]
            if after[j, i] >= 0:
                before[j, after[j, i]] = before[j, i]
    return np.flatnonzero(is_kept)


def by_hypervolume(points: Floats, k: int, *, rng: Generator) -> Indices:
    """Choose survivors as SMS-EMOA does, and return their indices, best rank first.

    The point that adds least to the hypervolume is dropped, again and again. With two objectives,
    the ends of the front always stay. With more, the reference point lies a tenth of each range
    beyond the worst value, and each round drops up to a third of the excess, but no two neighbours.

    Args:
        points: The candidates' objectives, (candidates, objectives).
        k: The number of survivors.
        rng: The run's random generator, which this operator does not use.
    """
    import moocore

    def thin(chosen: Indices, rank: Indices, places: int) -> Indices:
        scaled = _scaled(points[rank])
        if points.shape[1] == 2:
            return rank[_thinned(scaled, places, True)]
        while (excess := len(rank) - places) > 0:
            volumes = moocore.hv_contributions(scaled, ref=np.full(points.shape[1], 1.1))
            stays = _without_least(scaled, volumes.argsort(kind="stable")[: -(-excess // 3)])
            rank, scaled = rank[stays], scaled[stays]
        return rank

    return _by_rank(points, k, thin)


def _without_least(points: Floats, least: Indices) -> Indices:
    """Return the indices that stay. One of the `least` goes unless a lesser one is next to it."""
    from scipy.spatial import KDTree

    turn = np.full(len(points) + 1, len(least))
    turn[least] = np.arange(len(least))
    neighbours = KDTree(points).query(points[least], k=1 + points.shape[1])[1]
    return np.delete(np.arange(len(points)), least[turn[neighbours].min(axis=1) >= turn[least]])


def by_reference_lines(points: Floats, k: int, *, rng: Generator) -> Indices:
    """Choose survivors as NSGA-III does, and return their indices, best rank first.

    A point belongs to its nearest reference line, and the last places go to the lines that have the
    fewest survivors. The lines run from the best value of each objective through the evenly spread
    points of Das and Dennis, of which there are at most k.

    Args:
        points: The candidates' objectives, (candidates, objectives).
        k: The number of survivors.
        rng: The run's random generator, which breaks ties between lines.
    """

    def thin(chosen: Indices, rank: Indices, places: int) -> Indices:
        rows = np.concatenate([chosen, rank])
        scaled = _normalized(points[rows])
        lengths = np.linalg.norm(scaled, axis=1)
        tree = _lines(points.shape[1], k)
        angles, lines = tree.query(scaled / np.where(lengths, lengths, 1)[:, None])
        taken = np.bincount(lines[: len(chosen)], minlength=tree.n)
        lines, distances = lines[len(chosen) :], (lengths * (1 + 5 * angles))[len(chosen) :]
        if not len(chosen):  # A front can only grow longer if its ends stay.
            distances[scaled.argmin(axis=0)] = -1
        order = np.lexsort((distances, lines))
        lines = lines[order]
        queue = taken[lines] + np.arange(len(lines)) - lines.searchsorted(lines)
        return np.asarray(rank[order[(queue + rng.random(len(queue))).argsort()[:places]]])

    return _by_rank(points, k, thin)


def _normalized(points: Floats) -> Floats:
    """Scale each objective by where the plane through the extreme points cuts its axis."""
    scaled, axes = _scaled(points), np.eye(points.shape[1])
    off_axis = np.where(scaled < 1e-3, 0, scaled)[:, None] * (1e6 - (1e6 - 1) * axes)
    extremes = scaled[off_axis.max(axis=2).argmin(axis=0)]
    slopes = np.linalg.lstsq(extremes, np.ones(len(axes)))[0]
    return scaled * np.clip(slopes, 1, 1e6) if (slopes > 0).all() else scaled


@functools.lru_cache(maxsize=8)
def _lines(objectives: int, most: int) -> Any:
    from scipy.spatial import KDTree

    parts = 1
    while math.comb(parts + objectives, objectives - 1) <= most:
        parts += 1
    bars = np.array(list(itertools.combinations(range(parts + objectives - 1), objectives - 1)))
    shares = np.diff(bars, prepend=-1, append=parts + objectives - 1) - 1
    return KDTree(shares / np.linalg.norm(shares, axis=1, keepdims=True))
