"""The wait for a first result, from the start of a process, against another installation's.

    python start.py OTHER_PYTHON

Both must be ordinary installations, since an editable one may lack its bytecode. Without a cache,
each process gets an empty folder for its kernels.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from workloads import race, ratio

PROGRAMS = {
    "GILT-PSO on a tiny table": """
from neuroevo import Classification, Network, evolve
evolve("gilt-pso", Network([2, 4, 2]), Classification([[0, 0], [0, 1], [1, 0]], [0, 1, 1]), 1020, 0)
""",
    "The same on Wine, from scikit-learn": """
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from neuroevo import Classification, Network, evolve
X, y = load_wine(return_X_y=True)
evolve("gilt-pso", Network([13, 20, 3]), Classification(scale(X), y), 1020, 0)
""",
    "NEAT on the double pole": """
from neuroevo import DoublePole, Network, evolve
evolve("neat", Network([6, 1]), DoublePole(), 1000, 0)
""",
}
BARE = "import numba\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\ndouble(1.0)"


def process(python, program, folder, cached):
    script = Path(tempfile.mkdtemp(dir=folder), "first.py")
    script.write_text(program)

    def run(seed):
        cache = script.with_name("kernels" if cached else f"kernels-{seed}")
        env = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        subprocess.run([python, script], env=env, check=True, capture_output=True)

    return run


def compare(title, program, other, folder, cached):
    pythons = {"ours": sys.executable, "other": other}
    runs = {name: process(python, program, folder, cached) for name, python in pythons.items()}
    if cached and title == next(iter(PROGRAMS)):
        runs["a bare Numba function"] = process(sys.executable, BARE, folder, cached)
    seconds, _ = race(runs, 9 if cached else 3)
    theirs = seconds.pop("other")
    for name, ours in seconds.items():
        times = f"{median(ours):.2f} | {median(theirs):.2f} | {ratio(ours, theirs)}"
        print(f"| {title if name == 'ours' else name} | {cached} | {times} |", flush=True)


if __name__ == "__main__":
    print("| program | cached | seconds | the other's | ratio |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for title, program in PROGRAMS.items():
            for cached in (True, False):
                compare(title, program, Path(sys.argv[1]).absolute(), scratch, cached)
