"""The cost of a model, against what its C really does and holds."""

import shutil
import subprocess

import numpy as np
import pytest

from gcc import compiled
from neuroevo import InputError, Model, Network, Recurrent
from neuroevo.models import Column
from neuroevo.models.data.cost import cost

COLUMNS = (Column("a", mean=2.0), Column("b", "category", categories=("", "x")), Column("c"))
PRUNED = Network([4, 6, 2], "tanh", "softmax", shortcuts=True)
PRUNED = PRUNED.replace(mask=np.random.default_rng(0).random(PRUNED.n_genes) < 0.4)
MODELS = {
    "pruned": Model(PRUNED.initialized(0), COLUMNS, ("no", "yes")),
    "wide": Model(Network([4, 300, 2], "gaussian", "sine").initialized(0), COLUMNS),
    "recurrent": Model(Recurrent([4, 3, 1], "logistic").initialized(0), COLUMNS, target_scale=3.0),
}

# As C++, with a type in the place of float that counts what is done with it.
COUNTING = """
#include <stdio.h>
#include <math.h>
static int products, calls;
struct Counted {
    float x;
    Counted() = default;
    Counted(float value) : x(value) {}
    void operator+=(Counted b) { x += b.x; }
    void operator/=(Counted b) { products++, x /= b.x; }
};
Counted operator*(Counted a, Counted b) { return products++, a.x * b.x; }
Counted operator+(Counted a, Counted b) { return a.x + b.x; }
Counted operator-(Counted a, Counted b) { return a.x - b.x; }
Counted operator-(Counted a) { return -a.x; }
bool operator>(Counted a, Counted b) { return a.x > b.x; }
bool operator==(Counted a, Counted b) { return a.x == b.x; }
Counted tanhf(Counted a) { return calls++, tanhf(a.x); }
Counted expf(Counted a) { return calls++, expf(a.x); }
Counted sinf(Counted a) { return calls++, sinf(a.x); }
#define float Counted
#include "pruned.c"
#include "wide.c"
#include "recurrent.c"
#define COUNT(call) products = calls = 0, call, printf("%d %d\\n", products, calls)
int main()
{
    Counted input[] = {1, 0, NAN}, output[2];
    recurrent_memory memory;
    recurrent_reset(&memory);
    COUNT(pruned_predict(input, output));
    COUNT(wide_predict(input, output));
    COUNT(recurrent_predict(&memory, input, output));
}
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_the_work_is_what_the_c_does(tmp_path):
    for name, model in MODELS.items():
        model.export(tmp_path / f"{name}.c", "c", name=name, float32=True)
    (tmp_path / "main.cpp").write_text(COUNTING)
    subprocess.run(["g++", "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    counted = subprocess.check_output([tmp_path / "main"], text=True).splitlines()
    assert counted == [f"{x.multiplications} {x.activations}" for x in map(cost, MODELS.values())]


@pytest.mark.parametrize("name", MODELS)
def test_the_bytes_are_the_compiled_tables_and_all_of_them_are_constant(name, tmp_path):
    MODELS[name].export(tmp_path / "m.c", "c", float32=True)
    listing = subprocess.check_output(["nm", "-S", compiled(tmp_path / "m.c", ".o", "-c", "-O0")])
    sized = [words for words in map(bytes.split, listing.splitlines()) if len(words) == 4]
    data = [(kind, int(size, 16)) for _, size, kind, _ in sized if kind not in b"Tt"]
    assert {kind for kind, _ in data} == {b"r"}
    assert sum(size for _, size in data) == cost(MODELS[name]).bytes


def test_only_a_model_has_a_cost():
    with pytest.raises(InputError, match="takes a Model"):
        cost(PRUNED)
