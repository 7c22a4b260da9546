"""`bits` in a study's task, on the command line and in a drawing."""

import json

import numpy as np
import pytest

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
