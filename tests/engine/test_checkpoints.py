import json
import zipfile
from collections import deque
from dataclasses import dataclass

import numpy as np
import pytest
from deap import tools

from neuroevo import Classification, Fitness, InputError, Network, Optimizer, evolve
from neuroevo.storage import read_archive, write_archive
from neuroevo_strategies import GA, PSO, Layered

NETWORK = Network([4, 3, 3])
STOP = [lambda so_far: so_far.history.generations == 5]


def test_a_users_state_of_any_plain_kind_survives(iris, tmp_path):
    @dataclass(slots=True)
    class Best:
        genes: np.ndarray
        loss: float

    class Hoarder(Optimizer):
        def setup(self, x0):
            self.best, self.recent = Best(x0, np.inf), deque([np.float32(0.1)], maxlen=2)
            self.same, self.table = x0, {(1, "a"): {2**70, None}}
            self.register("shake", self.shaken, size=5)

        def shaken(self, size):
            (rng,) = self.rng.spawn(1)
            return self.same + rng.normal(0, sum(self.recent), (size, len(self.same)))

        def ask(self):
            return self.shake()

        def tell(self, genes, losses):
            self.recent.append(losses.min())
            self.best.genes[:] = genes[losses.argmin()]
            assert self.table == {(1, "a"): {2**70, None}}

    for _ in range(2):
        resumed = evolve(
            Hoarder(), NETWORK, iris, 100, 0, callbacks=STOP, checkpoint=tmp_path / "c"
        )
    assert resumed.network == evolve(Hoarder(), NETWORK, iris, 100, 0).network


def test_operators_and_activations_come_from_the_repeated_call(iris, tmp_path):
    def call(**options):
        ga = GA()
        ga.register("mate", tools.cxTwoPoint)
        ga.register("mutate", lambda genes, rng: genes + rng.normal(0, 0.1, genes.shape))
        network = NETWORK.replace(activation=lambda sums: np.sin(sums))
        return evolve(Layered(ga, generations=2), network, iris, 300, 0, **options)

    assert call(callbacks=STOP, checkpoint=tmp_path / "c").status == "callback"
    np.testing.assert_array_equal(
        call(checkpoint=tmp_path / "c").network.weights, call().network.weights
    )


def test_a_fitness_that_raises_shows_its_error_and_keeps_the_checkpoint(tmp_path):
    calls = []

    def mended(network):
        calls.append(1)
        return network.weights @ network.weights

    def broken(network):
        return mended(network) / (len(calls) < 200)

    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        evolve("pso", NETWORK, Fitness(broken), 300, checkpoint=tmp_path / "c")
    calls.clear()
    resumed = evolve("pso", NETWORK, Fitness(mended), 300, checkpoint=tmp_path / "c")
    assert len(calls) <= 300 - 8 * 15
    assert resumed.network == evolve("pso", NETWORK, Fitness(mended), 300, resumed.seed).network


def test_another_runs_checkpoint_is_refused_and_kept(iris, tmp_path):
    call = {"strategy": PSO(), "network": NETWORK, "problem": iris, "budget": 90, "seed": 0}
    evolve(**call, checkpoint=(path := tmp_path / "c"))
    before, nudged = path.read_bytes(), Classification(iris.X + 1e-9, iris.y)
    others = [PSO(inertia=0.7), NETWORK.replace(activation="relu"), nudged, 91, 1]
    for name, other in zip(call, others, strict=True):
        with pytest.raises(InputError, match=f"with another {name}\\."):
            evolve(**{**call, name: other}, checkpoint=path)
    assert path.read_bytes() == before
    threaded = Classification(iris.X, iris.y, n_jobs=2)
    assert evolve(**{**call, "problem": threaded}, checkpoint=path).evaluations == 90
    path.write_bytes(before[:-40])
    with pytest.raises(InputError, match="damaged"):
        evolve(**call, checkpoint=path)


def test_state_that_cannot_be_saved_is_named_before_any_work(tmp_path):
    class Opaque(PSO):
        def setup(self, x0):
            self.handle = object()

    with pytest.raises(InputError, match=r"optimizer\.handle.*__getstate__"):
        evolve(Opaque(), NETWORK, Fitness(pytest.fail), 90, checkpoint=tmp_path / "c")


def test_a_checkpoint_holds_no_pickle_and_cannot_name_any_class(iris, tmp_path):
    evolve("cma-es", NETWORK, iris, 90, 0, checkpoint=(path := tmp_path / "c"))
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)
    with read_archive(path, "checkpoint", 1) as (header, arrays):
        text = json.dumps(header).replace("neuroevo._run.search:BlockSearch", "zipfile:ZipFile")
    assert zipfile.is_zipfile(path)
    write_archive(path, "checkpoint", 1, json.loads(text), arrays)
    with pytest.raises(InputError, match="not a class that holds"):
        evolve("cma-es", NETWORK, iris, 90, 0, checkpoint=path)


def test_a_view_of_other_state_is_still_a_view_after_a_resume(iris, tmp_path):
    class Sharing(Optimizer):
        def setup(self, x0):
            self.table = np.stack([x0, x0, x0])
            self.centre = self.table[::-1][0]

        def ask(self):
            return self.centre + self.rng.normal(0, 0.1, (5, len(self.centre)))

        def tell(self, genes, losses):
            self.table[2] = genes[losses.argmin()]

    for _ in range(2):
        resumed = evolve(
            Sharing(), NETWORK, iris, 100, 0, callbacks=STOP, checkpoint=tmp_path / "c"
        )
    assert resumed.network == evolve(Sharing(), NETWORK, iris, 100, 0).network


@pytest.mark.parametrize("path", [True, "."])
def test_a_checkpoint_must_be_a_file(iris, path):
    with pytest.raises(InputError, match="a file's path"):
        evolve("pso", NETWORK, iris, 90, checkpoint=path)
