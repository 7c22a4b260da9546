import cmath
import pickle

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from neuroevo import InputError, Maze, Network, evolve, load
from neuroevo.storage import fingerprint

GOAL = 15 + 88j
WALLS = [(0, 100), (100, 100 + 100j), (100 + 100j, 100j), (100j, 0)]
WALLS += [(72j, 60 + 72j), (30 + 72j, 30 + 30j), (55, 55 + 48j), (55 + 48j, 80 + 30j)]
WALLS += [(60 + 72j, 80 + 58j), (100 + 78j, 70 + 86j), (40 + 100j, 40 + 84j)]
DOTS = np.concatenate([np.linspace(a, b, 1000) for a, b in WALLS])


def clearance(start, end):
    """Return the least distance between points along the move and points along the walls."""
    near = DOTS[np.abs(DOTS - start) < abs(end - start) + 4]
    return np.abs(near - np.linspace(start, end, 100)[:, None]).min(initial=4)


def plain_observation(place, heading):
    ranges = []
    for angle in np.radians([0, 45, -45, 90, -90]):
        ray, hits = cmath.exp(1j * (heading + angle)), [40]
        for a, b in WALLS:
            matrix = [[ray.real, (a - b).real], [ray.imag, (a - b).imag]]
            if abs(np.linalg.det(matrix)) > 1e-9:
                far, share = np.linalg.solve(matrix, [(a - place).real, (a - place).imag])
                hits += [far] if far > 0 and 0 <= share <= 1 else []
        ranges.append(min(hits) / 40)
    bearing = cmath.phase(GOAL - place) - heading
    return [*ranges, np.cos(bearing), np.sin(bearing)]


def placed(maze, place, heading, seed=0):
    env = maze.environment()
    env.reset(seed=seed)
    env.state = (place.real, place.imag, heading, *env.state[3:])
    return env


@pytest.mark.slow
@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([0, 3]))
def test_a_step_agrees_with_plain_geometry(seed, noise):
    rng, maze = np.random.default_rng(seed), Maze(noise, compiled=False)
    place = rng.choice(DOTS) + cmath.rect(rng.uniform(3, 7), rng.uniform(0, 7))
    heading, wheels = rng.uniform(-20, 20), rng.uniform(-1, 1, 2)
    left, right = wheels + noise * np.random.default_rng(seed).standard_normal(2)
    end = place + cmath.rect(1.5 * (left + right), heading)
    assume(clearance(place, place) > 3.01 and abs((gap := clearance(place, end)) - 3) > 0.01)
    env = placed(maze, place, heading, seed)
    observation, reward, is_over, *_ = env.step(wheels)
    if gap > 3:
        place, heading = end, heading + 0.25 * (right - left)
    assert env.state[:3] == pytest.approx((place.real, place.imag, heading), abs=1e-8)
    assert observation == pytest.approx(plain_observation(place, heading), abs=1e-7)
    assert is_over == (gap < 3 or abs(GOAL - place) <= 5)
    assert reward == pytest.approx(-abs(GOAL - place) * is_over)


@pytest.mark.parametrize(("y", "is_blocked"), [(27.1, True), (26.9, False)])
def test_a_move_may_not_graze_the_end_of_a_wall(y, is_blocked):
    env = placed(Maze(compiled=False), complex(28.5, y), 0.0)
    assert env.step([1, 1])[2] == is_blocked
    assert env.state[0] == pytest.approx(28.5 if is_blocked else 31.5)


def test_an_episode_ends_at_the_goal_at_a_wall_or_after_200_steps():
    maze = Maze(compiled=False)
    assert placed(maze, 22 + 88j, np.pi).step([1, 1])[1:3] == (pytest.approx(-4), True)
    # At 2.4 a step, the last place that is over 3 from the wall at y = 72 is 12 + 23 * 2.4.
    for wheels, y, steps in (([0.8, 0.8], 67.2, 24), ([-1, 1], 12, 200)):
        weights = [*[0] * 7, wheels[0], *[0] * 7, wheels[1]]
        network = Network([7, 2], output="identity", weights=weights)
        expected = {"loss": 88 - y, "links": 14, "x": 15, "y": y}
        assert maze.measures_of(network) == pytest.approx(expected)
        returns, lengths = maze.play(maze.policy(network), [0])
        assert (*returns, *lengths) == pytest.approx((y - 88, steps))


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.1])
def test_compiled_episodes_agree_with_python(noise):
    genes, network = np.random.default_rng(0).normal(size=(20, 62)), Network([7, 6, 2])
    mazes = Maze(noise, compiled=False), Maze(noise), Maze(noise, n_jobs=2)
    plain, fast, threaded = (
        x.scorer(network.initialized(0), range(62)).scores(genes) for x in mazes
    )
    assert np.array_equal(fast.losses, threaded.losses)
    x, y = fast.measures["x"], fast.measures["y"]
    assert fast.losses == pytest.approx(np.abs(x + 1j * y - GOAL))
    # A long episode can magnify rounding.
    agree = np.hypot(x - plain.measures["x"], y - plain.measures["y"]) < 0.01
    assert agree.mean() >= 0.8


@pytest.mark.slow
def test_a_run_goes_on_to_its_budget_and_its_policy_names_the_maze(tmp_path):
    maze = Maze()
    result = evolve("ga", Network([7, 6, 2]), maze, 2000, seed=0)
    assert (result.status, maze.has_success_test, maze.noisy) == ("budget", False, False)
    assert result.loss == -maze.score(result.network) < 25
    assert result.loss == pytest.approx(
        abs(result.measures["x"] + 1j * result.measures["y"] - GOAL)
    )
    Maze(0.2, compiled=False).policy(result.network).save(tmp_path / "policy.npz")
    policy = load(tmp_path / "policy.npz")
    assert (policy.env, policy.env_options) == ("Maze", {"noise": 0.2})


def test_noise_makes_another_problem():
    exact, noisy, noisier = (Maze(noise, compiled=False) for noise in (0, 0.1, 0.2))
    assert (exact.noisy, noisy.noisy, noisy.noise) == (False, True, 0.1)
    assert len({fingerprint(x) for x in (exact, noisy, noisier)}) == 3
    assert fingerprint(pickle.loads(pickle.dumps(noisy))) == fingerprint(noisy)
    for bad in (-0.1, "much", np.nan):
        with pytest.raises(InputError, match="noise must be a finite number"):
            Maze(bad)


@pytest.mark.slow
def test_the_map_shows_the_walls_the_start_and_the_goal():
    from matplotlib.figure import Figure

    Maze.draw_map(ax := Figure().add_subplot())
    drawn = {tuple(line.get_xydata() @ [1, 1j]) for line in ax.lines}
    assert drawn == {*WALLS, (15 + 12j,), (GOAL,)}
    env = Maze(compiled=False).environment(render=True)
    env.reset()
    before = env.render()
    env.step([1, 1])
    assert (env.render() != before).any()
