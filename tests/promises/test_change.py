"""Stored files outlive changes to the code, but never hide one."""

import dataclasses
import inspect
import json
import re
import shutil

import pydantic
import pytest

import neuroevo
import neuroevo_strategies
from named import named
from neuroevo import InputError, Network, Problem, evolve, strategy_names
from neuroevo.base.options import option_defaults
from neuroevo.base.tags import declaration, declarations, first_options, tagged
from neuroevo.storage import fingerprint, read_archive, stored
from neuroevo.storage.migrations import TAGS
from neuroevo_experiments import Study, StudyResults
from neuroevo_experiments._tasks import spec, task
from neuroevo_strategies import PSO
from promises import calls
from promises.record import FIXTURES, THIS_VERSION


def braked_velocity(swarm, leader, rng, brake=1.0):
    return brake * swarm.velocities


def release(default):
    """A package's optimizer before it had `brake`, if `default` is None, and after."""
    if default is None:

        def __init__(self, population=4):
            PSO.__init__(self, population)
            self.register("velocity", braked_velocity)
    else:

        def __init__(self, population=4, brake=default):
            PSO.__init__(self, population)
            self.brake, self.note = brake, "no option"
            self.register("velocity", braked_velocity, brake=brake)

    members = {
        "__init__": __init__,
        "history_row": lambda self: {"brake": vars(self).get("brake", 9)},
    }
    added = {} if default is None else {"brake": 1.0}
    return stored("tests.Braked", added=added)(type("Braked", (PSO,), members))


def test_an_added_option_counts_only_where_it_changes_the_behaviour(iris, tmp_path):
    def run(optimizer, budget):
        return evolve(optimizer, Network([4, 3]), iris, budget, 0, checkpoint=tmp_path / "c")

    run(release(None)(), 8)
    with pytest.raises(InputError, match="another strategy"):
        run(release(0.5)(), 16)
    assert run(release(1.0)(), 16).history["brake"].tolist() == [9, 9, 1, 1]
    assert run(release(0.5)(brake=1.0), 20).evaluations == 20


def test_a_changed_default_of_a_task_or_a_budget_reuses_no_run(monkeypatch):
    def digest(**keys):
        study = Study(task=[{"data": "iris", **keys}], strategy={"PSO": "rprop"})
        return study._plan.tasks["iris"].digests["PSO"]

    before, relu = digest(), digest(activation="relu")
    changed = pydantic.create_model("TaskSpec", __base__=spec.TaskSpec, activation=(str, "relu"))
    monkeypatch.setattr(spec, "TaskSpec", changed)
    assert (digest(), digest(activation="tanh")) == (relu, before)
    monkeypatch.setattr(neuroevo_strategies.Rprop, "default_budget", 2000)
    assert digest() not in (before, relu)


def built_in_classes():
    public = [x for x in vars(neuroevo).values() if inspect.isclass(x)]
    ours = [x for x in public if issubclass(x, Network | Problem) and not inspect.isabstract(x)]
    return {*ours, *(type(named(name)) for name in strategy_names())} - {Problem}


def test_every_option_and_key_is_declared_with_the_value_that_old_files_stand_for():
    surface = json.loads((FIXTURES / "0.2.0/surface.json").read_text())
    released = {name.rpartition(".")[2]: x for name, x in surface.items() if "bases" in x}
    for kind in built_in_classes():
        added = {name for found in declarations(kind).values() for name in found.added}
        assert declaration(kind), kind
        assert set(option_defaults(kind)) <= first_options(kind) | added, kind
        if kind.__name__ in released:  # With options="all", a new one would pass for a first one.
            old = {name for name, _, _ in released[kind.__name__]["parameters"]}
            assert set(option_defaults(kind)) - old <= added, kind
    assert set(spec.TaskSpec.model_fields) == task.NOT_DIGESTED | set(task.FIRST_DEFAULTS)


def test_a_checkpoint_names_no_module_of_ours_and_no_attribute_of_cmaes():
    for name in strategy_names():
        with read_archive(THIS_VERSION / f"checkpoints/{name}.npz", "checkpoint", 3) as (header, _):
            assert not re.search(r"neuroevo[._]|_p_sigma", json.dumps(header)), name
    assert all(inspect.isclass(tagged(tag)) for tag in TAGS.values())


def test_a_tag_belongs_to_one_class():
    with pytest.raises(InputError, match="'PSO' is taken"):
        stored("PSO")(dataclasses.make_dataclass("Mine", []))


def test_a_run_that_the_release_ended_goes_on_under_a_larger_budget(tmp_path):
    for name in ("ended", "ended-batches"):
        (strategy, network, problem, _), _ = calls.checkpointed_calls()[name]
        path = shutil.copy(FIXTURES / f"0.1.0/checkpoints/{name}.npz", tmp_path)
        ended = evolve(strategy, network, problem, 110, checkpoint=path)
        result = evolve(strategy, network, problem, 900, checkpoint=path)
        assert result.history["seconds"][:4].tolist() == ended.history["seconds"][:4].tolist()
        assert (result.evaluations > 870, result.loss < ended.loss) == (True, True)


def test_a_study_says_which_stored_curves_are_biased():
    for folder, expected in (
        ("0.1.0/noisy-study", 1),
        ("0.1.0/study", 0),
        (THIS_VERSION / "noisy-study", 0),
    ):
        messages = StudyResults.load(FIXTURES / folder).messages
        assert sum(text.startswith("8 runs on minibatches") for text in messages) == expected


@pytest.mark.parametrize("kept_as", ["centre", "_centre", "middle"])
@pytest.mark.parametrize("listed", [[], ["centre"]])
def test_a_declared_class_counts_by_an_option_however_it_is_kept(kept_as, listed):
    @stored("tests.Goal", options=listed)
    class Goal(calls.Bowl):
        def __init__(self, centre):
            setattr(self, kept_as, centre)

    assert fingerprint(Goal(1)) == fingerprint(Goal(1)) != fingerprint(Goal(2))


def test_a_class_that_is_declared_later_under_its_name_keeps_its_files(iris, tmp_path):
    kind = type("Later", (calls.SlowSwarm,), {"__module__": __name__})
    evolve(kind(), Network([4, 3]), iris, 30, 0, checkpoint=tmp_path / "c")
    stored("Later", options=["brake"])(kind)
    resumed = evolve(kind(), Network([4, 3]), iris, 60, 0, checkpoint=tmp_path / "c")
    assert resumed.network == evolve(kind(), Network([4, 3]), iris, 60, 0).network
