import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from neuroevo import Classification, InputError, Network, Regression

X = np.array([[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical, pd.DataFrame])
def test_outputs_follow_the_sorted_labels(form):
    problem = Classification(pd.DataFrame(X), form(["b", "a", "b"]))
    network = Network([2, 2], weights=[0, 0, 0.5, 0, 1, 0])
    assert problem.classes.tolist() == ["a", "b"]
    assert problem.predict(network, X).tolist() == ["b", "a", "b"]
    assert problem.score(network, X, ["b", "b", "b"]) == pytest.approx(2 / 3)


@pytest.mark.parametrize("output", ["logistic", "tanh"])
def test_one_output_serves_two_classes(output):
    network = Network([2, 1], output=output, weights=[0, 0.2, -0.1])
    assert Classification(X, [7, 3, 7]).predict(network, X).tolist() == [7, 3, 7]


def test_regression_keeps_the_shape_of_y_and_scores_r2():
    network = Network([2, 1], weights=[1, 0, 0])
    assert Regression(X, [0, 1, 2]).predict(network, X).tolist() == [0, 1, 1]
    assert Regression(X, [[0], [1], [2]]).predict(network, X).shape == (3, 1)
    assert Regression(X, [0, 1, 2]).score(network, X, [0, 1, 2]) == pytest.approx(0.5)


def test_changing_the_callers_array_does_not_change_the_problem():
    mine = X.copy()
    problem = Regression(mine, [1, 1, 2])
    mine[:] = 0
    assert problem.evaluate(Network([2, 1], weights=[1, 1, 0])) == 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Classification([[1, 2], [3, np.nan]], [0, 1]), "NaN at row 1, column 1"),
        (lambda: Classification([[1, np.inf], [3, 4]], [0, 1]), "infinite value at row 0"),
        (lambda: Classification([[1, None], [3, 4]], [0, 1]), "NaN at row 0"),
        (lambda: Classification([["a"], ["b"]], [0, 1]), "Encode text"),
        (lambda: Classification([[1, 2], [3]], [0, 1]), "rectangular"),
        (lambda: Classification([1, 2], [0, 1]), "reshape"),
        (lambda: Classification(np.empty((0, 2)), []), "not empty"),
        (lambda: Classification(sparse.eye(2), [0, 1]), "toarray"),
        (lambda: Classification(X, [0, 1]), "X has 3 rows, but y has 2"),
        (lambda: Classification(X, np.eye(3)), "one-hot"),
        (lambda: Classification(X, [1, 1, 1]), "one class only"),
        (lambda: Classification(X, [0.5, 1, 2]), "Use Regression"),
        (lambda: Classification(X, np.array([0, np.nan, 1])), "missing label .* row 1"),
        (lambda: Classification(X, ["a", np.nan, "b"]), "missing label .* row 1"),
        (lambda: Classification(X, pd.Series(["a", "b", None])), "missing label .* row 2"),
        (lambda: Classification(X, pd.array([0, 1, pd.NA])), "missing label .* row 2"),
        (lambda: Classification(X, [0, 1, 1], "logloss"), "Did you mean 'log_loss'"),
        (lambda: Classification(X, [0, 1, 1], los="mse"), "Did you mean 'loss'"),
        (lambda: Classification(X, [0, 1, 1], sample_weight=[1, -1, 1]), "negative"),
        (lambda: Regression(X, [0, np.nan, 1]), "y has NaN at row 1"),
        (lambda: Regression(X, [0, 1, 1]).prepare(Network([3, 1])), "3 inputs, but X has 2"),
        (lambda: Regression(X, [0, 1, 1]).prepare(Network([2, 2])), "last layer size 1"),
        (lambda: Classification(X, [0, 1, 2]).prepare(Network([2, 2])), "3 classes"),
        (
            lambda: Classification(X, [0, 1, 1], "log_loss").prepare(
                Network([2, 2], output="tanh")
            ),
            "needs probabilities",
        ),
    ],
)
def test_bad_data_is_explained(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_rows_of_more_axes_are_checked_and_refused_for_a_network():
    images = np.ones((4, 2, 3))
    with pytest.raises(InputError, match=r"shape \(4, 2, 3\).*X.reshape\(len\(X\), -1\)"):
        Classification(images, [0, 1, 0, 1]).evaluate(Network([6, 2]).initialized(0))
    images[2, 1, 0] = np.nan
    with pytest.raises(InputError, match="NaN at row 2"):
        Classification(images, [0, 1, 0, 1])


def test_a_frame_is_no_tensor_whatever_its_columns_are_called():
    frame = pd.DataFrame({"requires_grad": [0.0, 1.0]})
    assert Classification(frame, [0, 1]).X.tolist() == [[0.0], [1.0]]
