import sys
import warnings

import pytest

from neuroevo_experiments import StudyResults


@pytest.fixture
def without_report(monkeypatch):
    monkeypatch.setattr(StudyResults, "report", lambda self, out, force: None)


@pytest.fixture(autouse=True)
def _forget_users_modules(tmp_path_factory):
    yield
    scratch = str(tmp_path_factory.getbasetemp())
    for name, module in sys.modules.copy().items():
        if scratch in repr(getattr(module, "__dict__", {}).get("__spec__")):
            del sys.modules[name]


@pytest.fixture
def cluster():
    """Two Dask workers that cannot see the tests' folders on their path."""
    from distributed import LocalCluster

    with (
        warnings.catch_warnings(action="ignore"),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as running,
    ):
        yield running


@pytest.fixture
def dask(cluster):
    return cluster.scheduler_address
