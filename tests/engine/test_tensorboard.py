"""The TensorBoard callback. Its files are read back as TensorBoard's own server reads them."""

import threading

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from neuroevo import Fitness, InputError, Network, TensorBoard, evolve
from neuroevo.run import tensorboard


def fitness(network):
    loss = np.square(network.weights - 1).sum()
    return {"loss": loss, "steps": 7, "größe/x": 1e300 if loss > 0.1 else np.nan}


def run(*callbacks, budget=90, fn=fitness, **options):
    return evolve("pso", Network([1, 1]), Fitness(fn), budget, 0, callbacks=callbacks, **options)


def assert_shows(folder, history, x="evaluations"):
    reader = EventAccumulator(str(folder), size_guidance={"tensors": 0})
    reader.Reload()
    assert set(reader.Tags()["tensors"]) == {y for y in history if not np.isnan(history[y]).all()}
    for tag in reader.Tags()["tensors"]:
        events, known = reader.Tensors(tag), ~np.isnan(history[tag])
        assert [event.step for event in events] == history[x][known].tolist()
        with np.errstate(over="ignore"):
            expected = history[tag][known].astype(np.float32).tolist()
        assert [make_ndarray(event.tensor_proto).item() for event in events] == expected


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(tensorboard, "_FLUSH_SECONDS", 0)


@pytest.mark.parametrize("x", ["evaluations", "steps"])
def test_every_column_is_logged(tmp_path, x):
    result = run(TensorBoard(tmp_path / "a/b", x), total_steps=500, statistics=True)
    assert_shows(tmp_path / "a/b", result.history, x)


@pytest.mark.usefixtures("eager")
def test_rows_show_while_the_run_goes_on_and_the_last_becomes_the_reported_one(tmp_path):
    seen = []

    def check(so_far):
        seen.append(so_far.loss)
        assert_shows(tmp_path, so_far.history)

    def drifting(network):
        return fitness(network)["loss"] + (len(seen) == 3)

    result = run(TensorBoard(tmp_path), check, budget=45, fn=drifting)
    assert result.loss == pytest.approx(seen[-1] + 1)
    assert_shows(tmp_path, result.history)


def test_after_an_error_all_rows_are_there_and_no_thread_or_file_is_left(tmp_path):
    seen, threads = [], set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        run(TensorBoard(tmp_path), seen.append, lambda _: 1 / (4 - len(seen)))
    assert set(threading.enumerate()) <= threads
    assert not [x for x in psutil.Process().open_files() if str(tmp_path) in x.path]
    assert_shows(tmp_path, seen[-1].history)


@pytest.mark.slow
@pytest.mark.usefixtures("eager")
def test_a_resumed_run_shows_as_one_curve_though_its_log_was_ahead_of_its_checkpoint(tmp_path):
    calls, log = [], TensorBoard(tmp_path / "log")

    def frail(network):
        calls.append(1)
        return fitness(network) if len(calls) != 115 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        run(log, budget=300, fn=frail, checkpoint=tmp_path / "run.npz")
    for _ in ("resumed", "ended"):
        result = run(log, budget=300, fn=frail, checkpoint=tmp_path / "run.npz")
        assert_shows(tmp_path / "log", result.history)


@pytest.mark.usefixtures("eager")
def test_a_log_that_fails_in_mid_run_warns_and_then_catches_up(tmp_path):
    log = tmp_path / "log"

    def meddle(so_far):
        if so_far.history.generations == 2:
            log.rename(tmp_path / "moved")

    with pytest.warns(UserWarning, match="The run is unharmed"):
        result = run(TensorBoard(log), meddle)
    assert_shows(log, result.history)


def test_bad_arguments_are_refused_by_the_first_generation(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for arguments, words in [
        ((tmp_path / "file",), "cannot be written in"),
        ((None,), "needs a local folder"),
        ((tmp_path, "step"), "steps"),
        ((tmp_path, "steps"), "counts no steps"),
    ]:
        with pytest.raises(InputError, match=words):
            run(TensorBoard(*arguments), fn=lambda _: 1.0)
    monkeypatch.setattr(tensorboard, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"\[tensorboard\]"):
        TensorBoard(tmp_path)
