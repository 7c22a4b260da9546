"""`bits` in a study's task, on the command line and in a drawing."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_iris

from neuroevo import Control, InputError, Network, load
from neuroevo_experiments import Study, StudyResults, plot_network
from neuroevo_experiments._cli import main

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("without_report")
def test_a_study_stores_its_networks_with_their_bits(tmp_path):
    tasks = [{"env": "CartPole-v1", "max_steps": 5, "test_episodes": 2, "bits": 3}]
    Study(task=tasks, strategy={"a": "pgpe"}, seeds=1, budget=100).run(tmp_path, isolate=False)
    assert StudyResults.load(tmp_path).networks["CartPole-v1", "a", 0].bits == 3
    tasks = [{"env": "CartPole-v1", "recurrent": True, "bits": 3}]
    with pytest.raises(InputError, match="recurrent network cannot have bits"):
        Study(task=tasks, strategy={"a": "pgpe"}, seeds=1).run()


def test_a_trained_policy_has_the_bits_and_the_return_that_were_reported(tmp_path, capsys):
    line = "train --env CartPole-v1 --bits 2 --hidden 3 --max-steps 20 --budget 60 --json"
    assert main([*line.split(), "--out", str(tmp_path)]) == 0
    summary, network = json.loads(capsys.readouterr().out), load(tmp_path).network
    assert summary["bits"] == network.bits == 2
    assert summary["test_score"] == Control("CartPole-v1", max_steps=20).score(network)


def test_a_drawing_shows_the_rounded_weights():
    ax = plot_network(Network([3, 1], weights=[1.0, -0.8, 0.01, 0], bits=2))
    widths = np.array(ax.collections[0].get_linewidths())
    assert len(widths) == 2
    assert widths[0] == widths[1]


@pytest.mark.parametrize("size", [[], ["--max-weights", "6"]])
def test_a_table_gives_a_model_in_whole_numbers_within_its_size(tmp_path, capsys, size):
    frame = load_iris(as_frame=True).frame
    frame.to_csv(table := tmp_path / "iris.csv", index=False)
    line = ["train", str(table), "--bits", "3", *size, "--json", "--out", str(tmp_path)]
    assert main(line) == 0
    summary, model = json.loads(capsys.readouterr().out), load(tmp_path)
    assert summary["bits"] == model.network.bits == 3
    assert model.network.n_weights <= (6 if size else 7 * 32)
    assert np.mean(model.predict(frame) == frame["target"]) > 0.92
    model.export(tmp_path / "iris.c", "c")
    assert f"take {summary['bytes']:,} bytes" in (tmp_path / "iris.c").read_text()
