"""The private parts of libraries that the code leans on. pyproject.toml bounds their versions."""

import pickle

import cmaes
import numpy as np
import pytest

from neuroevo_strategies import CMAES, SepCMAES


@pytest.mark.parametrize(("ours", "theirs"), [(CMAES, cmaes.CMA), (SepCMAES, cmaes.SepCMA)])
@pytest.mark.parametrize("between_ask_and_tell", [False, True])
def test_cmas_own_quantities_are_all_that_the_package_adapts(ours, theirs, between_ask_and_tell):
    search = ours(6, sigma=0.3).start(np.ones(4), 0)
    for _ in range(5):
        search.tell(genes := search.ask(), (genes**2).sum(axis=1))
    if between_ask_and_tell:
        search.ask()
    copy = pickle.loads(pickle.dumps(search))
    # The others serve the package's own sampling and stopping, which are not used.
    unused = {"_rng", "_tolx", "_funhist_values"}
    assert isinstance(copy._model, theirs)
    for name in set(vars(search._model)) - unused:
        np.testing.assert_array_equal(vars(copy._model)[name], vars(search._model)[name], name)


@pytest.mark.parametrize(("genes", "population"), [(2, 4), (7, 9), (100, 36)])
def test_the_separable_update_gives_the_bits_of_the_package(genes, population):
    search = SepCMAES(population, sigma=0.01).start(np.ones(genes), 0)
    theirs = cmaes.SepCMA(np.ones(genes), 0.01, population_size=population)
    for _ in range(40):
        asked = search.ask()
        losses = (asked**2 @ np.arange(1, genes + 1)).round(2)  # With ties.
        search.tell(asked, losses)
        theirs.tell(list(zip(asked, losses, strict=True)))
        for name in ("_mean", "_sigma", "_C", "_pc", "_p_sigma"):
            np.testing.assert_array_equal(vars(search._model)[name], vars(theirs)[name], name)
