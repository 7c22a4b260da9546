import pickle

import numpy as np
import pandas as pd
import pytest
from deap import tools
from sklearn import clone, datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from neuroevo import InputError, load
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo_strategies import GA, Layered

X, Y = datasets.load_iris(return_X_y=True)


QUICK_SHRINK = {"kind": "shrink", "folds": 1, "generations": 2, "first_epochs": 60, "epochs": 10}


@parametrize_with_checks(
    [
        *(NeuroevoClassifier(), NeuroevoRegressor(), NeuroevoClassifier("rprop")),
        NeuroevoClassifier(QUICK_SHRINK, (4,), max_weights=12),
        NeuroevoRegressor(QUICK_SHRINK, (4,), max_weights=12),
    ]
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_a_grid_search_reaches_nested_options_and_keeps_registered_operators():
    ga = GA()
    ga.register("mate", tools.cxTwoPoint)
    pipeline = make_pipeline(
        StandardScaler(), NeuroevoClassifier(Layered(ga), (3,), budget=200, random_state=0)
    )
    grid = {"neuroevoclassifier__strategy__optimizer__sigma": [0.02, 0.5]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, n_jobs=2).fit(X, Y)
    best = search.best_estimator_[-1]
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0.01
    assert best.get_params()["strategy__optimizer__sigma"] in search.best_params_.values()
    assert clone(best).strategy.optimizer.mate.func is tools.cxTwoPoint
    assert ga.sigma == 0.1


def test_the_members_of_a_front_take_raw_inputs():
    fitted = NeuroevoClassifier("nsga2", (3,), budget=500, random_state=0).fit(X, Y)
    assert len(fitted.members_) > 1
    for member in pickle.loads(pickle.dumps(fitted)).members_:
        assert log_loss(Y, member.network(X)) == pytest.approx(member.loss, rel=1e-4)
    assert NeuroevoClassifier("pso", (3,), budget=100).fit(X, Y).members_ is None


@pytest.mark.parametrize("strategy", [None, "gilt-pso", "obs"])
def test_weights_equal_repeated_rows(strategy):
    weights = np.random.default_rng(0).integers(0, 4, 150)
    estimator = NeuroevoClassifier(strategy, (3,), budget=3000, random_state=0)
    weighted = clone(estimator).fit(X, Y, sample_weight=weights).predict_proba(X)
    repeated = estimator.fit(X.repeat(weights, axis=0)[::-1], Y.repeat(weights)[::-1])
    np.testing.assert_allclose(repeated.predict_proba(X), weighted, atol=1e-7)


def test_a_size_limit_gives_a_curve_of_networks_for_raw_rows():
    raw = 100 * X + 1000
    fitted = NeuroevoClassifier(None, (4,), max_weights=4, random_state=0).fit(raw, Y)
    assert fitted.network_ in [x.network for x in fitted.curve_ if x.network.n_weights <= 4]
    assert np.mean(fitted.curve_[-1].network(raw).argmax(axis=1) == Y) > 0.9
    with pytest.raises(InputError, match="tolerance is for the strategy 'shrink'"):
        NeuroevoClassifier("pso", tolerance=0.01).fit(X, Y)


def test_the_scales_of_inputs_and_targets_do_not_matter():
    inputs, target = datasets.load_diabetes(return_X_y=True)
    targets = np.column_stack([1e9 + 1e6 * target, -1e-8 * target])
    scores = cross_val_score(NeuroevoRegressor(random_state=0), 1e5 * inputs + 1e7, targets, cv=3)
    assert scores.mean() > 0.43


def test_a_frame_with_text_labels_survives_pickle_and_the_model_file(tmp_path):
    frame, labels = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])[Y]
    fitted = NeuroevoClassifier("enzo", shortcuts=True, random_state=0).fit(frame, labels)
    assert fitted.score(frame, labels) > 0.93
    fitted.to_model().save(tmp_path / "model.npz")
    expected = fitted.predict(frame)
    assert (load(tmp_path / "model.npz").predict(frame[list("dcba")]) == expected).all()
    assert (pickle.loads(pickle.dumps(fitted)).predict(frame) == expected).all()


def test_early_stopping_ends_where_noise_begins_to_be_learnt():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(1200, 5))
    target = inputs[:, 0] + rng.normal(size=1200)
    strategy = {"kind": "rprop", "decay": 0, "epochs_per_step": 1}
    stopped, full = (
        NeuroevoRegressor(strategy, early_stopping=stop, random_state=0).fit(
            inputs[:200], target[:200]
        )
        for stop in (True, False)
    )
    assert stopped.n_iter_ < 100 < full.n_iter_
    assert stopped.score(inputs[:200], target[:200]) < 0.8 < full.score(inputs[:200], target[:200])
    assert stopped.score(inputs[200:], target[200:]) > full.score(inputs[200:], target[200:]) + 0.2


def test_early_stopping_needs_forty_rows_and_a_search_for_weights():
    few = NeuroevoClassifier("rprop", budget=300, early_stopping=True, random_state=0)
    assert few.fit(X[::4], Y[::4]).n_iter_ == 300
    with pytest.raises(InputError, match="Drop early_stopping"):
        NeuroevoClassifier("enzo", early_stopping=True).fit(X, Y)


@pytest.mark.slow
def test_in_whole_numbers_the_answers_are_those_that_training_saw():
    inputs, target = datasets.load_diabetes(return_X_y=True)
    inputs = 1e4 * inputs + 1e6
    fitted = NeuroevoRegressor(bits=4, random_state=0).fit(inputs, target)
    assert fitted.score(inputs, target) > 0.45
    assert fitted.to_model().predict(inputs) == pytest.approx(fitted.predict(inputs), abs=0.03)
    error = np.mean((fitted.predict(inputs) - target) ** 2) / target.var()
    assert error == pytest.approx(fitted.history_["loss"][-1], rel=1e-4)
    classifier = NeuroevoClassifier(bits=2, random_state=0).fit(X * np.pi, Y)
    loss = log_loss(Y, classifier.to_model().outputs(X * np.pi))
    assert loss == pytest.approx(classifier.history_["loss"][-1], rel=1e-12)


@pytest.mark.parametrize(
    ("inputs", "target", "words"),
    [
        (100 * X, Y, "saturates at 128"),
        (X / 10_000, Y, "steps of 1/256"),
        (X, 9000 * Y, "y reaches"),
    ],
)
def test_in_whole_numbers_data_that_would_be_lost_is_refused(inputs, target, words):
    with pytest.raises(InputError, match=f"{words}.* Standardise"):
        NeuroevoRegressor(bits=4, standardize=False).fit(inputs, target)


@pytest.mark.parametrize("loss", ["f1", lambda y, outputs: np.abs(y - outputs).mean() ** 0.5])
def test_the_default_also_serves_a_loss_that_is_no_sum_over_rows(loss):
    fitted = NeuroevoClassifier(loss=loss, budget=1500, early_stopping=False, random_state=0)
    assert fitted.fit(X, Y).score(X, Y) > 0.7


@pytest.mark.slow
def test_the_default_fits_a_wavy_curve_and_an_error_rate_but_not_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (400, 1))
    wavy = NeuroevoRegressor(random_state=0).fit(x[:300], np.sin(3 * x[:300, 0]))
    assert wavy.score(x[300:], np.sin(3 * x[300:, 0])) > 0.8
    rings, labels = datasets.make_circles(400, noise=0.05, random_state=0)
    counting = NeuroevoClassifier(loss="accuracy", random_state=0).fit(rings[:300], labels[:300])
    assert counting.score(rings[300:], labels[300:]) > 0.85
    inputs = rng.normal(size=(1100, 5))
    target = inputs[:, 0] + rng.normal(size=1100)  # A least-squares line gets 0.42.
    fits = (NeuroevoRegressor(random_state=k).fit(inputs[:100], target[:100]) for k in range(5))
    assert np.median([fit.score(inputs[100:], target[100:]) for fit in fits]) > 0.2


def test_each_progress_bar_says_what_its_run_is_for(capsys):
    X = np.random.default_rng(0).normal(size=(60, 2))
    options = {"budget": 150, "early_stopping": True, "verbose": True, "random_state": 0}
    NeuroevoClassifier(strategy="pso", **options).fit(X, X[:, 0] > 0)
    shown = capsys.readouterr().err
    assert shown.index("Finding when to stop: ") < shown.index("Training: ")
