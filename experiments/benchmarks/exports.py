"""The size of C exports on a Cortex-M4 and M0, compile times, and growth with a table's columns.

It needs Debian's gcc-arm-none-eabi and libnewlib-arm-none-eabi.
"""

import contextlib
import io
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from neuroevo import Model, Network
from neuroevo.estimators import NeuroevoClassifier
from neuroevo.models import Column, cost
from neuroevo_experiments._cli import main

ARM = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
LINK = "arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb -Os -nostdlib -e neuroevo_predict m.c -o m.elf"


def model_of(network):
    columns = tuple(Column(f"x{k}", mean=1.5, scale=2.5) for k in range(network.n_inputs))
    return Model(network.replace(output="softmax").initialized(0), columns, ("a", "b", "c"))


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def compile_c(folder, compiler):
    subprocess.run([*compiler.split(), "-c", folder / "m.c", "-o", folder / "m.o"], check=True)


def size_of(path):
    sizes = subprocess.check_output(["arm-none-eabi-size", path], text=True)
    return int(sizes.splitlines()[1].split()[3])


def device_bytes(folder):
    """Of 30 links, 24 of them from 24 different inputs, since each input adds its scaling."""
    network = Network([24, 6, 3])
    sources, targets = network.sources, network.targets
    kept = (sources < 0) | np.where(
        sources < 24, targets - 24 == sources % 6, targets - 30 == sources % 3
    )
    model = model_of(network.replace(mask=kept))
    model.export(folder / "m.c", "c", float32=True)
    for level in ("-Os", "-O2"):
        compile_c(folder, f"{ARM} {level}")
        total = size_of(folder / "m.o")
        print(f"{model.network.n_weights} links on a Cortex-M4, {level}: {total} bytes")


def whole_bytes(folder):
    """Of a trained Digits model in whole numbers, linked without any library."""
    X, y = load_digits(return_X_y=True)
    for bits in (2, 4, 8):
        model = NeuroevoClassifier(bits=bits, random_state=0).fit(X, y).to_model()
        model.export(folder / "m.c", "c")
        subprocess.run(LINK.split(), cwd=folder, check=True)
        total, tables = size_of(folder / "m.elf"), cost(model).bytes
        print(f"Digits with {bits} bits on a Cortex-M0: {total} bytes, {tables} in tables")


def compile_times(folder):
    model = model_of(Network([307, 100, 3]))
    model.export(folder / "m.c", "c", float32=True)
    for compiler in (f"{ARM} -O2", "gcc -O2"):
        took = seconds(lambda compiler=compiler: compile_c(folder, compiler))
        print(f"{model.network.n_weights:,} links, {compiler.split()[0]}: {took:.2f} s")


def times_at(columns, folder):
    model = model_of(Network([columns, 8, 3]))
    rows = np.random.default_rng(0).normal(size=(100, columns)).round(4)
    frame = pd.DataFrame(rows, columns=model.input_names)
    frame.to_csv(folder / "rows.csv", index=False)
    model.save(folder / "model.npz")

    def command():
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            assert main(["predict", str(folder), str(folder / "rows.csv")]) == 0

    works = {
        "neuroevo predict": command,
        "predict, a frame": lambda: model.predict(frame),
        "predict, an array": lambda: model.predict(rows),
        **{x: lambda x=x: model.export(folder / "m", x) for x in ("c", "onnx", "python")},
    }
    return {name: seconds(work, 5) for name, work in works.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        device_bytes(Path(name))
        whole_bytes(Path(name))
        compile_times(Path(name))
        few, many = times_at(500, Path(name)), times_at(5000, Path(name))
    for work, took in many.items():
        print(f"{work}, 500 to 5,000 columns: {took / few[work]:.1f} times, to {took:.2f} s")
