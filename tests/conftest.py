import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.preprocessing import scale

from neuroevo import Classification, Regression


@pytest.fixture(scope="session")
def iris():
    X, y = load_iris(return_X_y=True)
    return Classification(scale(X), y)


@pytest.fixture(scope="session")
def friedman():
    X, y = make_friedman1(60, 5, random_state=0)
    return Regression(scale(X), scale(y))
