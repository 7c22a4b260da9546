import dataclasses
import runpy
import subprocess

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

import oracle
from gcc import built, output_of
from neuroevo import DoublePole, InputError, Model, Network, Recurrent, Sequences, evolve, load
from neuroevo.models import Column, Notation
from neuroevo.networks.activations import ACTIVATIONS
from neuroevo_strategies import NEAT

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
    **{
        f"graph {k}": oracle.random_graph(np.random.default_rng(k), 5, 3, "softmax", False)
        for k in range(3)
    },
    **{name: Network([5, 3, 2], name, name) for name in ACTIVATIONS},
}


@pytest.fixture(params=NETWORKS)
def model(request):
    network = NETWORKS[request.param].initialized(0)
    if network.n_outputs == 3:
        return Model(network, COLUMNS, (NASTY, "b", "c"), NASTY)
    return Model(network, COLUMNS, (), NASTY, target_mean=-1e6, target_scale=2.0)


def test_onnx_agrees(model, tmp_path):
    model.export(path := str(tmp_path / "m.onnx"), "onnx")
    onnx.checker.check_model(path, full_check=True)
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"input": CODED.astype(np.float32)})
    np.testing.assert_allclose(outputs, model.outputs(ROWS), 0, 1e-6)


@pytest.mark.parametrize("float32", [False, True])
def test_onnx_agrees_in_opencv(model, float32, tmp_path):
    model = dataclasses.replace(model, target_mean=model.target_mean / 1e4)
    model.export(path := str(tmp_path / "m.onnx"), "onnx", float32=float32)
    net = cv2.dnn.readNetFromONNX(path)
    net.setInput(CODED.astype(np.float32))
    np.testing.assert_allclose(net.forward(), model.outputs(ROWS), 1e-5, 1e-4)


@pytest.mark.parametrize(("float32", "flag"), [(True, "-Ofast"), (False, "-Ofast"), (True, "-Os")])
def test_c_knows_missing_values_under_any_optimisation(float32, flag, tmp_path):
    model = Model(NETWORKS["dense"].initialized(0), COLUMNS, ("a", "b", "c"))
    model.export(tmp_path / "m.c", "c", name="pump_2", float32=float32)
    program = '#include "m.c"\n#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\n'
    real = "float" if float32 else "double"
    for row in CODED:
        values = ", ".join(f'({real})atof("{x}")' for x in row)
        program += (
            f"{{ {real} in[] = {{{values}}}, out[PUMP_2_OUTPUTS]; pump_2_predict(in, out);\n"
            'printf("%f ", (double)out[0]); }\n'
        )
    (tmp_path / "main.c").write_text(program + "return 0; }\n")
    found = np.array(output_of(tmp_path / "main.c", flag).split(), float)
    np.testing.assert_allclose(found, model.outputs(ROWS)[:, 0], 0, 1e-4)
    assert not float32 or "double" not in (tmp_path / "m.c").read_text()


def test_two_models_link_into_one_program(tmp_path):
    for name, weight in (("left", 2.0), ("right", 3.0)):
        model = Model(Network([1, 1], weights=[weight, 0.0]), (Column("x"),))
        model.export(tmp_path / f"{name}.c", "c", name=name)
    (tmp_path / "main.c").write_text(
        '#define LEFT_HEADER_ONLY\n#include "left.c"\n#include "right.c"\n#include <stdio.h>\n'
        "int main(void) { double x = 5, a, b; left_predict(&x, &a); right_predict(&x, &b);\n"
        'printf("%g %g", a, b); return 0; }\n'
    )
    assert output_of(tmp_path / "main.c", tmp_path / "left.c") == "10 15"
    for name in ("2fast", "_own", "a-b", "é", ""):
        with pytest.raises(InputError, match="cannot begin a name in C"):
            model.export(tmp_path / "bad.c", "c", name=name)


def test_every_export_knows_the_tables_missing_markers(tmp_path):
    notation = Notation(".", ("-999.9", "-1", "unknown"))
    columns = (Column("a", fill=2.0, notation=notation), Column("b", fill=4.0))
    Model(Network([2, 1], weights=[1.0, 10.0, 0.0]), columns).save(tmp_path / "m.npz")
    model, rows = load(tmp_path / "m.npz"), np.array([[-999.9, 1], [-1, -1], [3, np.nan]])
    for format in ("c", "onnx", "python"):
        model.export(tmp_path / f"m.{format}", format)
    c, python = built(tmp_path / "m.c"), runpy.run_path(tmp_path / "m.python")["predict"]
    from_c = np.empty((3, 1))
    for row, outputs in zip(rows, from_c, strict=True):
        c.neuroevo_predict(row.ctypes, outputs.ctypes)
    session = onnxruntime.InferenceSession(str(tmp_path / "m.onnx"))
    (from_onnx,) = session.run(None, {"input": rows.astype(np.float32)})
    own = model.predict(rows), model.predict(rows.astype(np.float32))
    for found in (*own, from_c, from_onnx, list(map(python, rows))):
        assert np.ravel(found).tolist() == [12, -8, 43]
    assert python(["Unknown", 1]) == model.predict([["Unknown", 1]])[0] == 12


def test_python_agrees(model, tmp_path):
    model.export(tmp_path / "m.py", "python")
    module = runpy.run_path(tmp_path / "m.py")
    np.testing.assert_allclose(list(map(module["outputs"], ROWS)), model.outputs(ROWS), 0, 1e-9)
    assert module["COLUMNS"] == [NASTY, "kind", "size"]
    if model.classes:
        by_name = dict(zip(module["COLUMNS"], ROWS[0], strict=True))
        assert module["predict"](by_name) == model.predict(ROWS)[0]


def test_c_agrees_and_has_only_live_links(model, tmp_path):
    model.export(tmp_path / "m.c", "c")
    predict, expected = built(tmp_path / "m.c").neuroevo_predict, model.outputs(ROWS)
    for row, wanted in zip(CODED, expected, strict=True):
        outputs = np.empty_like(wanted)
        assert predict(row.ctypes, outputs.ctypes) == wanted.argmax()
        np.testing.assert_allclose(outputs, wanted, 0, 1e-9)
    assert (tmp_path / "m.c").read_text().count(" * u") <= model.network.n_weights


@pytest.mark.parametrize(
    "strategy", [NEAT(unit_addition=0.5, activations=list(ACTIVATIONS)), "gilt-structure"]
)
def test_a_grown_network_is_saved_and_exported(strategy, iris, tmp_path):
    graph = evolve(strategy, Network([4, 3, 3]), iris, 1000, 0).network
    assert graph.hidden
    Model(graph, tuple(map(Column, "abcd")), ("x", "y", "z")).save(tmp_path / "m.npz")
    model, X = load(tmp_path / "m.npz"), iris.X[::10].astype(np.float32).astype(float)
    assert model.network == graph
    for format in ("c", "onnx", "python"):
        model.export(tmp_path / f"m.{format}", format)
    expected, from_c = oracle.outputs(graph, X), np.empty((len(X), 3))
    c, python = built(tmp_path / "m.c"), runpy.run_path(tmp_path / "m.python")
    for row, outputs in zip(X, from_c, strict=True):
        c.neuroevo_predict(row.ctypes, outputs.ctypes)
    session = onnxruntime.InferenceSession(str(tmp_path / "m.onnx"))
    (from_onnx,) = session.run(None, {"input": X.astype(np.float32)})
    for outputs in (from_c, from_onnx, list(map(python["outputs"], X))):
        np.testing.assert_allclose(outputs, expected, 0, 1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_each_export_of_a_recurrent_model_follows_a_whole_sequence(seed, tmp_path):
    rng = np.random.default_rng(seed)
    graph = oracle.random_graph(rng, 2, 2, "softmax" if seed % 2 else "tanh")
    graph = graph if len(graph.remembered) else Recurrent([2, 3, 2, 2]).initialized(seed)
    steps = rng.normal(size=(12, 2)).astype(np.float32)
    problem = Sequences([steps, steps[:3]], ["no", "yes"])
    problem.model(graph).save(tmp_path / "m.npz")
    model, expected = (
        load(tmp_path / "m.npz"),
        oracle.graph_run(problem.prepare(graph), steps.tolist()),
    )
    np.testing.assert_allclose(model.outputs(steps), expected, 0, 1e-9)
    assert model.predict(steps)[-1] == problem.predict(graph, [steps])[0]
    for format in ("c", "onnx", "python"):
        model.export(tmp_path / f"m.{format}", format)
    c, python = built(tmp_path / "m.c"), runpy.run_path(tmp_path / "m.python")
    session = onnxruntime.InferenceSession(str(tmp_path / "m.onnx"))
    in_c, in_onnx = np.ones(len(graph.remembered)), np.zeros((1, len(graph.remembered)))
    in_python, from_c = python["new_memory"](), np.empty(2)
    c.neuroevo_reset(in_c.ctypes)
    for step, wanted in zip(steps, expected, strict=True):
        c.neuroevo_predict(in_c.ctypes, step.astype(float).ctypes, from_c.ctypes)
        (from_onnx,), in_onnx = session.run(None, {"input": step[None], "memory": in_onnx})
        for found in (from_c, from_onnx, python["outputs"](step, in_python)):
            np.testing.assert_allclose(found, wanted, 0, 1e-6)


@pytest.mark.parametrize("first", ["", "#define LEFT_HEADER_ONLY\n"])
def test_c_files_can_be_included_twice(first, tmp_path):
    looped = Recurrent([1, 2, 1]).initialized(0)
    Model(looped, (Column("x"),)).export(tmp_path / "left.c", "c", name="left")
    DoublePole().policy(Network([6, 1]).initialized(0)).export(tmp_path / "right.c", "c")
    both = '#include "left.c"\n#include "right.c"\n'
    (tmp_path / "main.c").write_text(
        f"{first}{both}{both}#undef LEFT_HEADER_ONLY\n{both}#include <stdio.h>\n"
        "int main(void) { double x = 5, y; left_memory m; left_reset(&m);\n"
        'left_predict(&m, &x, &y); printf("%f", y); return 0; }\n'
    )
    assert float(output_of(tmp_path / "main.c")) == pytest.approx(looped([[5]]).item(), abs=1e-6)


def test_two_different_models_of_one_name_do_not_compile_together(tmp_path):
    for weight in (2, 3):
        model = Model(Network([1, 1], weights=[weight, 0]), (Column("x"),))
        model.export(tmp_path / f"{weight}.c", "c")
    (tmp_path / "both.c").write_text('#include "2.c"\n#include "3.c"\n')
    with pytest.raises(subprocess.CalledProcessError):
        built(tmp_path / "both.c")
