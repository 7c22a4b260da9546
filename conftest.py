"""Settings for the tests and the doctests alike."""

import os
from importlib.util import find_spec

import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import HealthCheck, settings

# `make test-torch` runs these, and only it installs PyTorch.
if not find_spec("torch"):
    collect_ignore = ["neuroevo/torch", "tests/modules", "tests/hub.py", "tests/zoo.py"]
    collect_ignore += ["tests/promises/record_torch.py"]
if not find_spec("mujoco"):
    collect_ignore_glob = ["neuroevo/problems/control/_mujoco/*"]
# On Python 3.11, Dask's profiler can deadlock a worker, in `sys._current_frames`.
os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"
matplotlib.use("agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
