"""The time and the size of the report of 25 strategies on 10 tasks with 30 seeds.

python experiments/benchmarks/report.py [FOLDER]

The runs take about a minute, and are kept in the folder. Only the report is timed.
"""

import subprocess
import sys
import time
from pathlib import Path

from neuroevo_experiments import Study

DATA = ["iris", "wine", "breast-cancer", "diabetes", "monks-1"]
OPTIMIZERS = ["pso", "ga", "de", "openai-es", "sep-cma-es"]

if __name__ == "__main__":
    out = Path(sys.argv[1] if len(sys.argv) > 1 else "out/large-report")
    tasks = [{"data": name, "grid": {"hidden": [[3], [8]]}} for name in DATA]
    sizes = {"population": [10, 14, 20, 30, 40]}
    strategies = {name: {"kind": name, "grid": sizes} for name in OPTIMIZERS}
    study = Study(seeds=30, budget=1500, task=tasks, strategy=strategies)
    study.run(out, jobs=-1, progress=sys.stderr.isatty())
    began = time.perf_counter()
    command = [sys.executable, "-m", "neuroevo_experiments", "report", out]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds, size = time.perf_counter() - began, (out / "report.html").stat().st_size
    print(f"neuroevo report: {seconds:.0f} s, and a page of {size / 1e6:.1f} MB")
