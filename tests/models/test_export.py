import ctypes
import runpy
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from neuroevo import Model, Network
from neuroevo._network.activations import ACTIVATIONS
from neuroevo.models import Column

NASTY = '*/ #error "\\\n??/ """ \'\'\' \u2028 é {x} coding: rot13 \\'
COLUMNS = (
    Column(NASTY, fill=3.0, mean=-2.5, scale=40.0),
    Column("id", "unused"),
    Column("kind", "category", categories=("", "7", "a */ b")),
    Column("size", fill=-1.0, mean=1000.0, scale=0.5),
)
ROWS = [
    [50.0, " A */ B", 1000.5],
    [None, 7.0, 999.0],
    [-300.0, None, 1001.25],
    [1.0, "new", 1000.0],
]
CODED = np.array([[50, 2, 1000.5], [np.nan, 1, 999], [-300, 0, 1001.25], [1, -1, 1000]])
NETWORKS = {
    "dense": Network([5, 4, 3, 3], "relu", "softmax"),
    "shortcut": Network([5, 4, 3], "logistic", "logistic", shortcuts=True),
    "pruned": Network([5, 6, 3], "tanh", "softmax", mask=np.random.default_rng(3).random(57) < 0.3),
    "cascade": Network([5, 1, 1, 1, 1], "tanh", "identity", shortcuts=True),
    "linkless": Network([5, 2], output="identity", mask=np.arange(12) % 6 == 5),
    **{name: Network([5, 3, 2], name, name) for name in ACTIVATIONS},
}


@pytest.fixture(params=NETWORKS)
def model(request):
    network = NETWORKS[request.param].initialized(0)
    if network.sizes[-1] == 3:
        return Model(network, COLUMNS, (NASTY, "b", "c"), NASTY)
    return Model(network, COLUMNS, (), NASTY, target_mean=-1e6, target_scale=2.0)


def test_onnx_agrees(model, tmp_path):
    model.export(path := str(tmp_path / "m.onnx"), "onnx")
    onnx.checker.check_model(path, full_check=True)
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"input": CODED.astype(np.float32)})
    np.testing.assert_allclose(outputs, model.outputs(ROWS), 0, 1e-6)


def test_python_agrees(model, tmp_path):
    model.export(tmp_path / "m.py", "python")
    module = runpy.run_path(tmp_path / "m.py")
    np.testing.assert_allclose(list(map(module["outputs"], ROWS)), model.outputs(ROWS), 0, 1e-9)
    assert module["COLUMNS"] == [NASTY, "kind", "size"]
    if model.classes:
        by_name = dict(zip(module["COLUMNS"], ROWS[0], strict=True))
        assert module["predict"](by_name) == model.predict(ROWS)[0]


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_c_agrees_and_has_only_live_links(model, tmp_path):
    model.export(tmp_path / "m.c", "c")
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -O2 -shared -fPIC m.c -o m.so -lm"
    subprocess.run(["gcc", *flags.split()], cwd=tmp_path, check=True)
    predict, expected = ctypes.CDLL(tmp_path / "m.so").neuroevo_predict, model.outputs(ROWS)
    for row, wanted in zip(CODED, expected, strict=True):
        outputs = np.empty_like(wanted)
        assert predict(row.ctypes, outputs.ctypes) == wanted.argmax()
        np.testing.assert_allclose(outputs, wanted, 0, 1e-9)
    assert (tmp_path / "m.c").read_text().count(" * u") <= model.network.n_weights
