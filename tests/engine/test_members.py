"""Fronts and archives as values: who is a member, and their files."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from kinds import Waves
from neuroevo import Archive, Front, GeneRows, InputError, Members, Network, Scored, load
from neuroevo_experiments._cli import main

LIKE = Network([1, 1], weights=[0.0, 0.0])
GRID = {"x": (0, 10, 5), "y": (-1, 1, 4)}
VALUES = st.sampled_from([0.0, 1.0, 2.0, 3.0, 0.5, -1.0, np.nan, np.inf, -np.inf])


def numbered(losses, first=0, **measures):
    """Members whose first gene is their number."""
    genes = np.arange(first, first + len(losses), dtype=float)[:, None]
    return Members(GeneRows(LIKE, np.array([0]), genes), losses, measures)


def numbers(members):
    return [int(member.network.weights[0]) for member in members]


def in_batches(empty, table, names, size):
    for first in range(0, len(table), size):
        losses, *columns = np.array(table[first : first + size]).T
        empty = empty.added(numbered(losses, first, **dict(zip(names, columns, strict=True))))
    return empty


@settings(max_examples=60)
@given(st.lists(st.tuples(*[VALUES] * 5), max_size=25), st.integers(1, 9), st.integers(2, 3))
def test_a_front_is_what_a_search_of_all_pairs_finds(table, size, objectives):
    front = in_batches(Front(["a", "b", "c"][:objectives], {"d": 2}), table, "abcd", size)
    sound = {
        k: np.array(row[1 : 1 + objectives])
        for k, row in enumerate(table)
        if np.isfinite(row[: 1 + objectives]).all() and row[4] <= 2
    }

    def beats(j, k):
        is_first = (table[j][0], j) < (table[k][0], k)
        return (sound[j] <= sound[k]).all() and ((sound[j] < sound[k]).any() or is_first)

    expected = [k for k in sound if not any(beats(j, k) for j in sound)]
    assert numbers(front) == sorted(expected, key=lambda k: sound[k].tolist())
    # All values are multiples of a half, so the volume is a count of little cubes.
    corners = itertools.product(np.arange(-1, 2.5, 0.5), repeat=objectives)
    cubes = sum((front.points <= corner).all(axis=1).any() for corner in corners)
    assert front.hypervolume([2.5] * objectives) == cubes / 2**objectives


@settings(max_examples=60)
@given(st.lists(st.tuples(*[VALUES] * 3), max_size=30), st.integers(1, 9))
def test_an_archive_holds_the_first_lowest_loss_of_each_cell(table, size):
    archive, best = in_batches(Archive(GRID, worst_loss=2), table, "xy", size), {}
    for k, (loss, x, y) in enumerate(table):
        if np.isfinite(loss) and not np.isnan([x, y]).any():
            cell = int(np.clip(x, 0, 9) // 2) * 4 + int((np.clip(y, -1, 0.9) + 1) // 0.5)
            best[cell] = min(best.get(cell, (np.inf, 0)), (loss, k))
    assert archive.cells.tolist() == sorted(best)
    assert numbers(archive) == [best[cell][1] for cell in sorted(best)]
    assert archive.qd_score == sum(max(2 - loss, 0) for loss, _ in best.values())
    assert archive.coverage == len(best) / 20 == np.isfinite(archive.loss_map()).mean()


@pytest.mark.slow
@pytest.mark.parametrize("centroids", [None, 40])
def test_an_archive_agrees_with_pyribs(centroids):
    from ribs.archives import CVTArchive, GridArchive

    rng = np.random.default_rng(0)
    if centroids:
        ours = Archive({"x": (0, 10), "y": (-5, 5)}, centroids, worst_loss=9)
        ranges = {"ranges": [(0, 10), (-5, 5)], "centroids": ours.grid.centroids}
        theirs = CVTArchive(solution_dim=1, qd_score_offset=-9, **ranges)
    else:
        ours = Archive({"x": (0, 10, 7), "y": (-3, 3, 30)}, worst_loss=9)
        ranges = {"ranges": [(0, 10), (-3, 3)], "dims": [7, 30]}
        theirs = GridArchive(solution_dim=1, qd_score_offset=-9, **ranges)
    for first in range(0, 1000, 50):
        # Rounding makes ties, and values on the cells' edges. The grid's y goes out of its range.
        losses, points = (
            rng.normal(size=50).round(1),
            rng.uniform([0, -5], [10, 5], (50, 2)).round(1),
        )
        ours = ours.added(numbered(losses, first, x=points[:, 0], y=points[:, 1]))
        theirs.add(np.arange(first, first + 50.0)[:, None], -losses, points)
        data = theirs.data()
        order = data["index"].argsort()
        assert ours.cells.tolist() == data["index"][order].tolist()
        assert numbers(ours) == data["solution"][order, 0].tolist()
        assert ours.qd_score == pytest.approx(theirs.stats.qd_score)
        assert ours.coverage == pytest.approx(theirs.stats.coverage)


def test_centroids_make_cells_of_more_equal_size_than_random_points_do():
    rng, ranges = np.random.default_rng(0), dict.fromkeys("abcdef", (0, 1))
    points = rng.random((8000, 6))
    even, drawn = (Archive(ranges, x).grid.cells_of(points) for x in (50, rng.random((50, 6))))
    assert np.bincount(even).std() < 0.6 * np.bincount(drawn).std()


def test_an_earlier_archive_stays_as_it_was_while_later_ones_branch_from_it():
    rng, kept = np.random.default_rng(0), [Archive(GRID)]
    for k in range(60):
        new = numbered(-k - rng.random(4), 4 * k, x=rng.uniform(0, 10, 4), y=rng.uniform(-1, 1, 4))
        kept.append(kept[-1 - (k % 5 == 4)].added(new))
    for archive in kept:
        assert [number // 4 for number in numbers(archive)] == (-archive.losses // 1).tolist()


def test_members_keep_whole_networks_of_any_mix():
    rng = np.random.default_rng(0)
    other = Network([1, 1], output="tanh", weights=[7.0, 8.0])
    parts = [
        GeneRows(LIKE, np.array([1]), np.array([[1.0], [2.0]])),
        GeneRows(LIKE.with_genes([1], [5.0]), np.array([0]), np.array([[3.0]])),
        [other, LIKE],
        [oracle.random_graph(rng, 2, 1, "tanh")],
        GeneRows(LIKE, np.array([1, 0]), np.array([[4.0, 6.0]])),
    ]
    for order in itertools.permutations(parts, 3):
        members = Members()
        for part in order:
            members = members.added(Members(part, np.zeros(len(part))))
        assert list(members.networks) == [network for part in order for network in part]
        assert pickle.loads(pickle.dumps(members)) == members


def test_the_default_worst_loss_makes_every_cell_a_gain():
    worst = [Archive(GRID).added(numbered(x, x=[1, 9], y=[0, 0])).worst_loss for x in LOSSES]
    assert worst == [0, 6, 6, 1]


LOSSES = [-5, -1], [2, 3], [-4, 1], [0, 0]


def test_the_nearest_member_is_found_in_units_of_the_ranges():
    archive = Archive(GRID).added(numbered([1, 2], x=[0, 4], y=[0.9, 0]))
    assert (archive.nearest(x=1, y=0).loss, archive.nearest(x=1).loss) == (2, 1)


def test_a_mask_or_a_slice_keeps_the_kind_and_indices_do_not():
    archive = Archive(GRID).added(numbered([-1, -2, -4], x=[0, 4, 9], y=[0, 0, 0]))
    assert (archive[archive.losses < -1].qd_score, archive[::2].cells.tolist()) == (6, [2, 18])
    assert numbers(archive[[2, 0, 0]]) + numbers(archive[::-1]) == [2, 0, 0, 2, 1, 0]
    assert archive[[2, 0]].nearest(loss=-3.5).loss == -4


def test_a_member_of_any_front_unpacks_as_a_pair_and_has_measures():
    front = Front(["loss", "links"]).added([Scored(LIKE, 0.5)])
    assert [(network, loss) for network, loss in front] == [(LIKE, 0.5)]
    assert front[0].measures == Scored(LIKE, 0.5).measures == {"loss": 0.5, "links": 1}


@pytest.mark.parametrize(
    "empty",
    [Members(), Front(["x", "y"], {"loss": 9}, [9, 9]), Archive(GRID), Archive({"x": (0, 9)}, 5)],
    ids=repr,
)
@pytest.mark.parametrize("kind", ["none", "rows", "graphs", "own"])
def test_a_saved_file_opens_whole_and_holds_no_pickle(empty, kind, tmp_path):
    rng, like = np.random.default_rng(0), Waves(2, 2, 1)
    networks = {
        "none": [],
        "rows": GeneRows(LIKE, np.arange(2), rng.normal(size=(6, 2))),
        "graphs": [oracle.random_graph(rng, 2, 1, "tanh") for _ in range(6)],
        "own": [like.initialized(seed) for seed in range(6)],
    }[kind]
    x = rng.uniform(0, 9, len(networks))
    members = empty.added(Members(networks, -x, {"x": x, "y": -x / 9, "<b>": x * np.nan}, 3))
    members.save(tmp_path / "m.npz")
    loaded = load(tmp_path / "m.npz", like)
    assert (loaded, loaded.samples.tolist()) == (members, [3] * len(members))
    assert (kind == "none") == (not len(loaded))
    with np.load(tmp_path / "m.npz", allow_pickle=False) as arrays:
        assert all(arrays[name].dtype.kind in "biuf" for name in arrays)


def test_a_file_that_needs_code_asks_for_it(tmp_path, capsys):
    Members().added(Members([Waves(2, 2, 1).initialized(0)], [1])).save(path := tmp_path / "m.npz")
    with pytest.raises(InputError, match=r"genes of a Waves.* like=network"):
        load(path)
    with pytest.raises(InputError, match="differs in its type, its size"):
        load(path, Waves(2, 3, 1))
    numbered([1]).save(path)
    assert main(["export", str(path), "--format", "c", "--out", str(tmp_path / "m.c")])
    assert "problem.policy(member.network)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Front("loss"), "must list the names of 2"),
        (lambda: Front(["a", "a"]), "different measures"),
        (lambda: Front(["a", "b"], {"c": "low"}), "limit of 'c'"),
        (lambda: Front(["a", "b"], reference={"a": 1}), "a number for each"),
        (lambda: Front(["a", "b"]).hypervolume(), "needs a reference"),
        (lambda: Front(["a", "loss"]).added(numbered([1])), "no measure 'a', but only 'loss'"),
        (lambda: Archive({"x": (0, 1)}), r"\(low, high, cells\)"),
        (lambda: Archive({"x": (0, 1, 5)}, 9), r"With centroids.*\(low, high\)"),
        (lambda: Archive({"x": (1, 1, 5)}), "high end of 'x'"),
        (lambda: Archive({"x": (0, 1)}, [[0, 1]]), r"shape \(cells, 1\)"),
        (lambda: Archive(dict.fromkeys("abcdefgh", (0, 1, 1000))), "limit is .*centroids"),
        (lambda: Archive(GRID).nearest(x=1), "needs a member"),
        (lambda: Members([LIKE], [1, 2]), "each of the 1 networks"),
    ],
)
def test_bad_input_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_an_index_past_the_members_says_how_many_there_are():
    one = Members([Network([1, 1]).initialized(0)], [0.5])
    assert one[-1].loss == 0.5
    with pytest.raises(IndexError, match="no member 0, since there are 0 in all"):
        one[one.losses < 0][0]
