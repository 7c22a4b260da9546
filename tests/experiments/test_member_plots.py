"""Figures of one run's front or archive."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from neuroevo import Archive, Front, InputError, Members, Network
from neuroevo_experiments import plot_archive, plot_front

pytestmark = pytest.mark.slow

SOME = Members(
    [Network([1, 1]).initialized(0)] * 4,
    [4, 3, 2, 1],
    {"$x$": [0.5, 0.5, 0.5, 2.5], "y": [0.5, 1.5, 1.5, 0.5], "z": [0.5, 0.5, 1.5, 3.5]},
)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def picture(archive, **options):
    return plot_archive(archive.added(SOME), **options).images[0].get_array().filled(0)


def test_a_map_shows_the_lowest_loss_over_the_measures_that_it_leaves_out():
    archive = Archive({"$x$": (0, 3, 3), "y": (0, 2, 2), "z": (0, 4, 4)})
    assert picture(archive).tolist() == [[4, 0, 1], [2, 0, 0]]
    assert picture(archive, measures=["z"]).tolist() == [[3, 2, 0, 1]]


def test_a_map_of_centroids_colours_each_pixel_by_the_nearest():
    found = picture(Archive({"$x$": (0, 3), "y": (0, 2)}, [[0, 0], [3, 0], [0, 2]]))
    assert [found[0, 0], found[0, -1], found[-1, 0]] == [4, 1, 2]


def test_a_front_is_drawn_in_its_objectives_with_a_third_as_colours():
    ax = plot_front(Front(["z", "loss"]).added(SOME))
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 3], [1.5, 2], [3.5, 1]]
    front = Front(["$x$", "y", "loss"]).added(SOME)
    ax = plot_front(front)
    assert np.array_equal(ax.collections[0].get_array(), front.losses)
    assert ax.get_xlabel() == r"\$x\$"


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(InputError, match=r"Archive\(grid\).added"):
        plot_archive(SOME)
    with pytest.raises(InputError, match="measure 'w'"):
        plot_archive(Archive({"y": (0, 1, 2)}), measures=["w"])
    with pytest.raises(InputError, match="no front to draw"):
        plot_front(Front(["y", "z"]))
