import os
import signal
from pathlib import Path

import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.preprocessing import scale

from neuroevo import Classification, Regression


def pytest_configure():
    """Let Ctrl-C reach the programs that tests start.

    A shell's background job ignores SIGINT, and so would every process that it starts.
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def iris():
    X, y = load_iris(return_X_y=True)
    return Classification(scale(X), y)


@pytest.fixture(scope="session")
def friedman():
    X, y = make_friedman1(60, 5, random_state=0)
    return Regression(scale(X), scale(y))


@pytest.fixture(scope="session")
def shared_data():
    """Published data that the project does not hold: beside the checkout, or NEUROEVO_TEST_DATA."""
    folder = Path(os.environ.get("NEUROEVO_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("the folder of published test data is absent")
    return folder
