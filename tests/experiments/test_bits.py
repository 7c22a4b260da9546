"""`bits` in a study's task, on the command line and in a drawing."""

import itertools
import json
import re
import subprocess
from ctypes import c_int64
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from gcc import built, compiled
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


def test_the_guides_integer_division_rounds_as_python_does(tmp_path):
    text = (Path(__file__).parents[2] / "docs/whole-numbers.md").read_text(encoding="utf-8")
    code = re.findall(r"```c\n(.*?)```", text, re.DOTALL)[1]
    (source := tmp_path / "nearest.c").write_text(f"#include <stdint.h>\n{code}")
    nearest, pairs = built(source).nearest, list(itertools.product(range(-30, 31), range(1, 9)))
    found = [nearest(c_int64(a), c_int64(b)) for a, b in pairs]
    assert found == [round(Fraction(a, b)) for a, b in pairs]


def test_the_guides_lead_from_a_table_to_c_that_agrees_with_predict(tmp_path, monkeypatch, capsys):
    def first_block(page, language):
        text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
        return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]

    monkeypatch.chdir(tmp_path)
    exec(first_block("own-data.md", "python"), {})
    for line in first_block("whole-numbers.md", "sh").splitlines():
        assert main(line.split()[1:]) == 0
    Path("main.c").write_text(first_block("whole-numbers.md", "c"))
    program, classes = compiled(Path("main.c"), ".exe"), load("chip").classes
    with Path("iris.csv").open("a") as table:
        table.write("5.0,3.4,nan,0.2,setosa\n")
    rows = [line.split(",")[:-1] for line in Path("iris.csv").read_text().splitlines()[1:]]
    capsys.readouterr()
    assert main(["predict", "chip", "iris.csv"]) == 0
    predicted = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert [classes[int(subprocess.check_output([program, *row]))] for row in rows] == predicted
