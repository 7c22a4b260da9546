import json
import random
import threading
import time
import zipfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from deap import tools

from neuroevo import (
    Classification,
    Fitness,
    InputError,
    Network,
    Optimizer,
    Problem,
    Regression,
    State,
    Strategy,
    evolve,
)
from neuroevo.storage import read_archive, write_archive
from neuroevo_strategies import CMAES, GA, PSO, Layered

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
    assert len(calls) - resumed.replays <= 300 - 8 * 15
    assert resumed.network == evolve("pso", NETWORK, Fitness(mended), 300, resumed.seed).network


def test_another_runs_checkpoint_is_refused_and_kept(iris, tmp_path):
    call = {"strategy": PSO(), "network": NETWORK, "problem": iris, "budget": 90, "seed": 0}
    evolve(**call, checkpoint=(path := tmp_path / "c"))
    before, nudged = path.read_bytes(), Classification(iris.X + 1e-9, iris.y)
    others = [PSO(inertia=0.7), NETWORK.replace(activation="relu"), nudged, 89, 1]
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


@pytest.mark.parametrize("name", ["zipfile:ZipFile", "random:Random"])
def test_a_checkpoint_holds_no_pickle_and_cannot_name_any_class(iris, tmp_path, name):
    evolve("cma-es", NETWORK, iris, 90, 0, checkpoint=(path := tmp_path / "c"))
    with np.load(path, allow_pickle=False) as archive:
        assert all(archive[member].dtype != object for member in archive)
    with read_archive(path, "checkpoint", 3) as (header, arrays):
        text = json.dumps(header).replace('"BlockSearch"', json.dumps(name))
    assert zipfile.is_zipfile(path)
    write_archive(path, "checkpoint", 3, json.loads(text), arrays)
    with pytest.raises(InputError, match="not a class that holds"):
        evolve("cma-es", NETWORK, iris, 200, 0, checkpoint=path)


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


class Memory:
    def __init__(self):
        self.lock, self.calls = threading.Lock(), 0


class ConvertedMemory(Memory):
    def __getstate__(self):
        return self.calls

    def __setstate__(self, state):
        self.lock, self.calls = threading.Lock(), state


class Remembering(PSO):
    kind = Memory

    def setup(self, x0):
        super().setup(x0)
        self.memory, self.chance = self.kind(), random.Random(0)

    def ask(self):
        self.memory.calls += 1
        return super().ask() + self.chance.random() / self.memory.calls


class WithConvertedMemory(Remembering):
    kind = ConvertedMemory


class Converting(Remembering):
    def __getstate__(self):
        return {name: x.calls if name == "memory" else x for name, x in vars(self).items()}

    def __setstate__(self, state):
        vars(self).update(state)
        if "memory" in state:
            self.memory = Memory()
            self.memory.calls = state["memory"]


@pytest.mark.parametrize("advised", [WithConvertedMemory, Converting])
def test_both_ways_that_the_refusal_advises_work(iris, tmp_path, advised):
    with pytest.raises(InputError, match="give Memory or Remembering the methods __getstate__"):
        evolve(Remembering(), NETWORK, iris, 200, 0, checkpoint=tmp_path / "c")
    for _ in range(2):
        resumed = evolve(
            advised(), NETWORK, iris, 200, 0, callbacks=STOP, checkpoint=tmp_path / "c"
        )
    assert resumed.network == evolve(advised(), NETWORK, iris, 200, 0).network


def test_a_local_class_that_first_appears_in_mid_run_is_restored(iris, tmp_path):
    @dataclass
    class Note:
        told: int

    class Noting(PSO):
        def tell(self, genes, losses):
            self.note = Note(getattr(self, "note", Note(0)).told + 1)
            super().tell(genes, losses)

        def history_row(self):
            return {"told": self.note.told}

    for _ in range(2):
        resumed = evolve(Noting(), NETWORK, iris, 120, 0, callbacks=STOP, checkpoint=tmp_path / "c")
    assert resumed.history["told"].tolist() == list(range(1, 9))


class RegressionFromFile(Regression):
    def __init__(self, path):
        self.path, table = path, np.loadtxt(path)
        super().__init__(table[:, :1], table[:, 1])


class ProblemFromFile(Problem):
    def __init__(self, path):
        self.path, self.table = path, np.loadtxt(path)
        self.tally, self.made_at = np.zeros(1), time.time()

    def block_scorer(self, network, block):
        self.tally += 1
        return lambda genes: np.abs(genes - self.table[-1]).sum(axis=1)


@pytest.mark.parametrize("kind", [RegressionFromFile, ProblemFromFile])
def test_data_that_a_problem_reads_counts_but_its_tallies_do_not(tmp_path, kind):
    def run(problem):
        return evolve(
            "ga", Network([1, 1]), problem, 200, 0, callbacks=STOP, checkpoint=tmp_path / "c"
        )

    (file := tmp_path / "data.txt").write_text("1 2\n3 4")
    assert run(problem := kind(file)).status == "callback"
    assert run(problem).network == run(kind(file)).network
    file.write_text("1 2\n3 5")
    with pytest.raises(InputError, match="another problem"):
        run(kind(file))


def test_a_second_call_at_the_same_time_is_refused(iris, tmp_path):
    def run(callbacks=()):
        return evolve("ga", NETWORK, iris, 60, 0, callbacks=callbacks, checkpoint=tmp_path / "c")

    def intrude(so_far):
        with ThreadPoolExecutor() as pool, pytest.raises(InputError, match="Another run is using"):
            pool.submit(run).result()

    assert run([intrude]).network == run().network
    assert [file.name for file in tmp_path.iterdir()] == ["c"]


@pytest.mark.parametrize("noisy", [False, True])
def test_a_run_that_has_ended_is_repeated_without_a_write(tmp_path, monkeypatch, noisy):
    rng = np.random.default_rng(0)
    call = (
        "ga",
        NETWORK,
        Fitness(lambda x: x.weights.std() + noisy * rng.normal(), noisy=noisy),
        100,
    )
    expected = evolve(*call, checkpoint=tmp_path / "c")
    # Permissions would not stop the superuser.
    monkeypatch.setattr(Path, "mkdir", lambda *_, **__: pytest.fail("it prepared to write"))
    assert evolve(*call, checkpoint=tmp_path / "c") == expected


def test_a_file_that_another_program_holds_open_ends_no_run(iris, tmp_path, monkeypatch):
    replace, refusals = Path.replace, [1, 2, 3]

    def as_on_windows(source, target):
        if refusals and refusals.pop():
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    expected = evolve("ga", NETWORK, iris, 200, 0, checkpoint=tmp_path / "briefly")
    refusals += [1] * 8
    with pytest.warns(UserWarning, match="could not be saved"):
        assert (
            evolve("ga", NETWORK, iris, 200, 0, checkpoint=tmp_path / "long").loss == expected.loss
        )
    assert sorted(file.name for file in tmp_path.iterdir()) == ["briefly", "long"]


@dataclass(kw_only=True)
class Holding(State):
    optimizer: Optimizer | None = None


class Driving(Strategy):
    """It makes an optimizer itself, as it starts or in its first step."""

    def __init__(self, name, late):
        self.name, self.late = name, late

    def started(self, network, run):
        optimizer = GA() if self.name != "cma-es" else CMAES()
        if self.name == "deap":
            optimizer.register("mate", tools.cxTwoPoint)
        if self.name == "closure":
            optimizer.register("mutate", lambda genes, rng: genes * self.late)
        return optimizer.start(network.weights, run.rng)

    def start(self, network, run):
        return Holding(network=network, optimizer=None if self.late else self.started(network, run))

    def step(self, state, run):
        state.optimizer = state.optimizer or self.started(state.network, run)
        genes, block = state.optimizer.ask(), np.arange(state.network.n_genes)
        state.optimizer.tell(genes, losses := run.scorer(state.network, block)(genes))
        state.offer(state.network.with_genes(block, genes[losses.argmin()]), losses.min())


@pytest.mark.parametrize("name", ["ga", "cma-es", "deap"])
@pytest.mark.parametrize("late", [False, True])
def test_a_started_optimizer_in_a_strategys_state_is_checkpointed(iris, tmp_path, name, late):
    call = Driving(name, late), NETWORK, iris, 300, 0
    for _ in range(2):
        resumed = evolve(*call, callbacks=STOP, checkpoint=tmp_path / "c")
    assert (resumed.status, resumed.network) == ("budget", evolve(*call).network)


def test_an_operator_that_no_call_supplies_is_refused_with_the_way_out(iris, tmp_path):
    with pytest.raises(InputError, match=r"optimizer\.mutate.* as an attribute of your strategy"):
        evolve(Driving("closure", False), NETWORK, iris, 300, 0, checkpoint=tmp_path / "c")


def test_a_tally_that_one_run_leaves_alone_is_no_setting(tmp_path):
    class Record(Problem):
        lowest = None

        def block_scorer(self, network, block):
            return lambda genes: genes.std(axis=1)

    for lowest in (1.0, 2.0):
        problem = Record()
        problem.lowest = np.array([lowest])
        assert (
            evolve("ga", Network([1, 1]), problem, 40, checkpoint=tmp_path / "c").evaluations == 40
        )
