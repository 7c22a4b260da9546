"""No command replaces a user's file unasked, and a full disk is named as the cause."""

import dataclasses
import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from neuroevo import Control, DoublePole, Front, InputError, Model, Network, load
from neuroevo.models import Column
from neuroevo_experiments._cli import main

TABLE = "a,b\n" + "".join(f"{k / 7:.2f},{'xy'[k > 11]}\n" for k in range(24))
SUBJECTS = {
    "model": Model(Network([1, 1], weights=[2.0, 0.0]), (Column("x"),)),
    "policy": DoublePole().policy(Network([6, 1]).initialized(0)),
}
TRAINING = {
    "table": "train t.csv --strategy rprop --hidden 0 --budget 5 --out run",
    "env": "train --env CartPole-v1 --hidden 0 --max-steps 2 --budget 40 --out run",
}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)
    Path("run").mkdir()
    return lambda line: (main(line.split()), *capsys.readouterr())


def fill_the_disk(monkeypatch, after):
    """Only so many more files can be written, after the reader's copy of the table."""
    room = iter(range(1 + after))

    def fsync(file):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("name", ["model.npz", "members.npz", "network.svg", "curve.png"])
@pytest.mark.parametrize("kind", TRAINING)
def test_train_refuses_a_folder_with_a_file_that_it_would_lose(command, kind, name):
    Path("run", name).write_text("mine")
    status, out, err = command(TRAINING[kind])
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert name in err
    assert "--force" in err
    assert {x.name: x.read_text() for x in Path("run").iterdir()} == {name: "mine"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", TRAINING)
def test_with_force_no_file_of_the_old_model_stays(command, kind):
    pictures = "network.png", "curve.png", "curve.pdf", "play.gif"
    for name in ("model.npz", "members.npz", *pictures, "notes.txt"):
        Path("run", name).write_text("old")
    assert command(f"{TRAINING[kind]} --force")[0] == 0
    assert [x.name for x in Path("run").iterdir() if x.read_bytes() == b"old"] == ["notes.txt"]
    assert load("run").network.n_weights


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["nsga2", "pareto-enzo"])
def test_train_saves_a_front_whose_members_fit_the_models_columns(command, strategy):
    status, out, _ = command(f"train t.csv --strategy {strategy} --hidden 3 --out run")
    model, members = load("run"), load("run/members.npz")
    assert (status, f"front or archive, of {len(members)} network" in out) == (0, True)
    assert "Saved model.npz, members.npz" in out
    best = dataclasses.replace(model, network=min(members, key=lambda x: x.loss).network)
    assert best.predict([[0.0], [3.3]]).tolist() == ["x", "y"]
    assert "dataclasses.replace" in command("predict run/members.npz t.csv")[2]


@pytest.mark.slow
def test_train_saves_a_front_of_policies_with_their_observation_statistics(command):
    train = "train --env CartPole-v1 --strategy nsga2 --hidden 0 --normalize --budget 900"
    summary = json.loads(command(f"{train} --out run --json")[1])
    front, policy = load("run/members.npz"), load("run")
    assert isinstance(front, Front)
    assert len(front) == summary["members"] > 1
    for member in front:
        np.testing.assert_array_equal(member.network.scaling.mean, policy.network.scaling.mean)


def test_a_folder_that_cannot_be_written_is_refused_before_training(command, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "run")
    status, out, err = command(f"{TRAINING['table']}/new")
    assert (status, out, "may not write in" in err) == (2, "", True)


def test_a_disk_too_full_for_the_model_still_gives_the_scores(command, monkeypatch):
    Path("run/model.npz").write_text("old")
    fill_the_disk(monkeypatch, after=0)
    status, out, err = command(f"{TRAINING['table']} --force")
    assert (status, "accuracy" in out, "No space" in err, "t.csv" in err) == (2, True, True, False)
    assert Path("run/model.npz").read_text() == "old"


@pytest.mark.slow
def test_a_disk_too_full_for_the_figures_gives_the_model_with_a_warning(command, monkeypatch):
    fill_the_disk(monkeypatch, after=1)
    status, out, err = command(TRAINING["table"])
    assert (status, "Saved model.npz in run" in out, "No space" in err) == (0, True, True)
    assert load("run").classes == ("x", "y")


@pytest.mark.slow
def test_play_replaces_its_own_film_but_no_other_gif(command):
    Control("CartPole-v1", max_steps=3).policy(Network([4, 2]).initialized(0)).save("run/model.npz")
    Image.new("RGB", (2, 2)).save("a.gif")
    mine, play = Path("a.gif").read_bytes(), "play run --episodes 1 --gif a.gif"
    status, _, err = command(play)
    assert (status, "--force" in err, Path("a.gif").read_bytes()) == (2, True, mine)
    assert [command(line)[0] for line in (f"{play} --force", play)] == [0, 0]
    assert Path("a.gif").read_bytes() != mine


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("name", ["t.csv", "other.npz"])
def test_export_replaces_a_file_of_another_kind_only_with_force(command, subject, name):
    for path in ("run/model.npz", "other.npz"):
        SUBJECTS[subject].save(path)
    before, export = Path(name).read_bytes(), f"export run --format c --out {name}"
    status, _, err = command(export)
    assert (status, "--force" in err, Path(name).read_bytes()) == (2, True, before)
    with pytest.raises(InputError, match="force=True"):
        SUBJECTS[subject].export(name, "python")
    assert command(f"{export} --force")[0] == 0
    assert "#include" in Path(name).read_text()


@pytest.mark.parametrize("subject", SUBJECTS)
def test_export_replaces_an_empty_file_and_an_export_in_any_format(command, subject):
    SUBJECTS[subject].save("run/model.npz")
    Path("m").touch()
    for format in ("c", "onnx", "python", "c"):
        before = Path("m").read_bytes()
        assert command(f"export run --format {format} --out m")[0] == 0
        assert Path("m").read_bytes() != before


@pytest.mark.parametrize("out", ["run", "run/model.npz", "run/../run/model.npz"])
def test_not_even_force_replaces_the_exported_model_or_a_folder(command, out):
    SUBJECTS["model"].save("run/model.npz")
    assert command(f"export run --format c --force --out {out}")[0] == 2
    assert load("run") == SUBJECTS["model"]
