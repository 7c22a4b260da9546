"""Checkpoints of control problems hold these digests, which release 0.2.0 computed."""

import gymnasium
import pytest

from neuroevo import Control, DoublePole, Simulation
from neuroevo.storage import fingerprint


def reset(rng):
    return (rng.uniform(-1, 1),)


def step(state, push):
    return (state[0] + push,), -abs(state[0]), False


def halved(reward, observation, action, info):
    return reward / 2


# These three keep none of their arguments, so their digests read all their attributes.
class Heavy(Control):
    def __init__(self, gravity, **options):
        super().__init__("Pendulum-v1", env_options={"g": gravity}, **options)


class Strong(Simulation):
    def __init__(self, force, **options):
        super().__init__(reset, step, actions=(-force, force), max_steps=5, **options)


class Blind(DoublePole):
    def __init__(self, unused):
        super().__init__(False)


TRAINING = {"training_options": {"g": 3}, "training_reward": halved}
MADE = {
    "eb54c2b099ff": lambda: Control("Pendulum-v1", normalize=True, compiled=False, **TRAINING),
    "7de72c0d0bff": lambda: Simulation(reset, step, actions=(-1, 1), compiled=False),
    "069997b4a9d0": lambda: DoublePole(compiled=False),
    "c4fcf0529b31": lambda: Heavy(3),
    "a015c60a6332": lambda: Heavy(3, normalize=True, **TRAINING),
    "d17082415d06": lambda: Strong(2),
    "8d52de763ce6": lambda: Blind(1),
}
# These read Gymnasium's own objects, so that release gave other digests with Gymnasium 1.1.
WITH_OLDER_GYMNASIUM = {"c4fcf0529b31": "349e0e3ddceb", "a015c60a6332": "8937310fec67"}


@pytest.mark.parametrize("digest", MADE)
def test_a_control_problem_keeps_its_digest(digest):
    others = WITH_OLDER_GYMNASIUM if gymnasium.__version__.startswith("1.1.") else {}
    assert fingerprint(MADE[digest]()).startswith(others.get(digest, digest))
