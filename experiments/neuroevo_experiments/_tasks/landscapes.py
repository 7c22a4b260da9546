"""Standard test functions for quality diversity and for several objectives.

They read a network only as a vector of genes, which are the weights of `Network([genes, 1])`.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo import Floats, Indices, InputError, Network, Problem, Scores, checks
from neuroevo.storage import stored
from neuroevo_experiments._tasks.setting import Setting


class Landscape(Problem):
    """A function of a vector of `genes` numbers, computed for a whole population at once."""

    def __init__(self, genes: int, at_least: int = 2) -> None:
        self.genes = checks.integer("genes", genes, at_least=at_least, at_most=1_000_000)

    @abstractmethod
    def scores_at(self, x: Floats) -> Scores:
        """Score the vectors x, (population, genes)."""

    def network(self, seed: int = 0) -> Network:
        """Return the start network, which has no bias. Its genes are all zero, for any seed."""
        return self._holding(np.zeros(self.genes))

    def _holding(self, x: Floats) -> Network:
        return Network([self.genes, 1], weights=np.append(x, 0), bias=False)

    def prepare(self, network: Any) -> Any:
        if not isinstance(network, Network) or network.sizes != (self.genes, 1) or network.mask[-1]:
            raise InputError(
                f"{self!r} needs Network([{self.genes}, 1], bias=False), not {network!r}. Use the "
                "problem's method network."
            )
        return super().prepare(network)

    def block_scorer(self, network: Any, block: Indices) -> Callable[[Floats], Scores]:
        is_whole = np.array_equal(block, np.arange(self.genes))

        @np.errstate(all="ignore")  # A search may stray to where the function overflows.
        def score(genes: Floats) -> Scores:
            if is_whole:
                return self.scores_at(np.ascontiguousarray(genes, np.float64))
            x = np.tile(network.weights[:-1], (len(genes), 1))
            x[:, block] = genes
            return self.scores_at(x)

        return score

    def runs_users_code(self, network: Any) -> bool:
        return False


@stored("Sphere", options=["genes"])
class Sphere(Landscape):
    """The sphere with a linear projection, of Fontaine and Nikolaidis (2023).

    The loss is -100 where every gene is 2.048, and 0 where every gene is -5.12. The measures "x"
    and "y" each sum half of the genes, with 5.12 / gene in place of one beyond 5.12 in size. With
    100 genes they range from -256 to 256.
    """

    def __init__(self, genes: int = 100) -> None:
        super().__init__(genes)

    def scores_at(self, x: Floats) -> Scores:
        offsets, half = x - 2.048, self.genes // 2
        losses = 100 * (np.einsum("ij,ij->i", offsets, offsets) / (self.genes * 7.168**2) - 1)
        folded = np.divide(5.12, x, out=x.copy(), where=np.abs(x) > 5.12)
        first, second = folded[:, :half].sum(axis=1), folded[:, half:].sum(axis=1)
        return Scores(losses, measures={"x": first, "y": second})


@stored("Arm", options=["genes"])
class Arm(Landscape):
    """A planar arm with links of length 1, whose genes are the angles of its joints.

    The loss is 100 (the variance of the angles - 1). The measures "x" and "y" are the position of
    the tip, from -`genes` to `genes`.
    """

    def __init__(self, genes: int = 100) -> None:
        super().__init__(genes)

    def scores_at(self, x: Floats) -> Scores:
        directions = x.cumsum(axis=1)
        tip = {"x": np.cos(directions).sum(axis=1), "y": np.sin(directions).sum(axis=1)}
        return Scores(100 * (x.var(axis=1) - 1), measures=tip)


class _Objectives(Landscape):
    """Objectives to minimise, which are the measures "f1", "f2" and so on. The loss is their sum.

    Attributes:
        bounds: (low, high), as an optimizer takes them. A gene outside counts as the nearest bound.
    """

    bounds: tuple[Any, Any] = (0.0, 1.0)

    @abstractmethod
    def objectives_at(self, x: Floats) -> list[Floats]:
        """Return each objective, (population,), for vectors within the bounds."""

    def scores_at(self, x: Floats) -> Scores:
        objectives = self.objectives_at(x.clip(*self.bounds))
        measures = {f"f{k}": values for k, values in enumerate(objectives, 1)}
        return Scores(np.sum(objectives, axis=0), measures=measures)

    def network(self, seed: int = 0) -> Network:
        """Draw a start within the bounds. Zeros, or the middle, would lie on the best front."""
        return self._holding(np.random.default_rng(seed).uniform(*self.bounds, self.genes))


@stored("ZDT", options=["number", "genes"])
class ZDT(_Objectives):
    """Problem 1, 2, 3 or 4 of Zitzler, Deb and Thiele (2000), with two objectives.

    The fronts are convex, concave, in five pieces, and convex behind many false fronts. By default
    the fourth has 10 genes, and the others have 30.

    >>> ZDT(2, genes=2).measures_of(Network([2, 1], weights=[0.5, 0, 0], bias=False))
    {'loss': 1.25, 'links': 2, 'f1': 0.5, 'f2': 0.75}
    """

    def __init__(self, number: int, genes: int | None = None) -> None:
        self.number = checks.integer("number", number, at_least=1, at_most=4)
        super().__init__((10 if number == 4 else 30) if genes is None else genes)
        if number == 4:
            self.bounds = [0.0] + [-5.0] * (self.genes - 1), [1.0] + [5.0] * (self.genes - 1)

    def objectives_at(self, x: Floats) -> list[Floats]:
        first, rest = x[:, 0], x[:, 1:]
        if self.number == 4:
            g = 1 + (10 + rest**2 - 10 * np.cos(4 * np.pi * rest)).sum(axis=1)
        else:
            g = 1 + 9 * rest.mean(axis=1)
        second = g * (1 - (first / g) ** (2 if self.number == 2 else 0.5))
        return [first, second - first * np.sin(10 * np.pi * first) if self.number == 3 else second]


@stored("DTLZ2", options=["genes"])
class DTLZ2(_Objectives):
    """Deb, Thiele, Laumanns and Zitzler's (2002) three objectives, whose front is spherical."""

    def __init__(self, genes: int = 12) -> None:
        super().__init__(genes, at_least=3)

    def objectives_at(self, x: Floats) -> list[Floats]:
        radius, (up, around) = 1 + np.square(x[:, 2:] - 0.5).sum(axis=1), x[:, :2].T * (np.pi / 2)
        level = radius * np.cos(up)
        return [level * np.cos(around), level * np.sin(around), radius * np.sin(up)]


_LANDSCAPES: dict[str, Callable[[], Landscape]] = {"sphere": Sphere, "arm": Arm, "dtlz2": DTLZ2}
_LANDSCAPES |= {f"zdt{number}": functools.partial(ZDT, number) for number in range(1, 5)}


def landscape(seed: int = 0, name: str = "sphere") -> Setting:
    """Make a task of a standard test function for an archive or a front.

    Args:
        seed: The run's seed, which draws the start of a function with several objectives.
        name: The function. "sphere" and "arm" are for an archive: they have 100 genes, which
            start at zero, and the measures "x" and "y". "zdt1" to "zdt4" have the objectives
            "f1" and "f2", and "dtlz2" has "f3" too. Their genes lie from 0 to 1, except that
            the last nine of the ten genes of "zdt4" lie from -5 to 5.

    Returns:
        A `Setting` whose network is one unit, with the function's variables as its weights.

    >>> landscape(name="zdt1").network.n_weights
    30
    """
    problem = _LANDSCAPES[checks.choice("landscape", name, _LANDSCAPES)]()
    return Setting(problem.network(seed), problem)
