"""A population's losses, against plain PyTorch and scikit-learn."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from torch import nn
from torch.nn import functional

import zoo
from neuroevo import Classification, InputError, Regression, by_layer, by_neuron, evolve
from neuroevo.torch import TorchNetwork
from neuroevo.torch.faster_operations import FasterOperations
from neuroevo_strategies import PSO, Layered

each_kind = pytest.mark.parametrize("kind", zoo.KINDS)


def near(network, block, count=5):
    noise = np.random.default_rng(0).normal(0, 0.3, (count, len(block)))
    return (network.weights[block] + noise).astype(network.weights.dtype)


def plain_losses(kind, network, block, genes, X, y=zoo.LABELS):
    """From the user's own module, which the product has never touched."""
    losses, weights = [], network.weights.copy()
    for row in genes:
        weights[block] = row
        losses.append(zoo.cross_entropy(zoo.loaded(zoo.made(kind)[0], weights), X, y))
    return losses


@each_kind
@pytest.mark.parametrize("device", zoo.DEVICES)
@pytest.mark.parametrize("batch_size", [None, 8])
def test_the_reported_loss_is_the_returned_modules(kind, device, batch_size):
    module, X = zoo.made(kind)
    problem = Classification(X, zoo.LABELS, "log_loss", batch_size=batch_size)
    for strategy in (PSO(6), Layered("openai-es", generations=1)):
        result = evolve(strategy, TorchNetwork(module, device), problem, 200, 0)
        tolerance = 1e-12 if kind == "float64" else 1e-5
        found = zoo.cross_entropy(result.network.module(), X)
        assert result.loss == pytest.approx(found, rel=tolerance)
        assert problem.evaluate(result.network) == pytest.approx(found, rel=tolerance)
        np.testing.assert_allclose(
            result.network(X), zoo.outputs(result.network.module(), X), atol=1e-5
        )
        assert batch_size or found < zoo.cross_entropy(TorchNetwork(module).module(), X)


@each_kind
def test_each_candidates_loss_is_plain_pytorchs_for_any_block(kind):
    module, X = zoo.made(kind)
    network, problem = TorchNetwork(module), Classification(X, zoo.LABELS, "log_loss")
    live = np.flatnonzero(network.mask)
    scattered = np.random.default_rng(0).permutation(live)[:9]
    for block in (live, live[::-1], scattered, *by_layer(network), by_neuron(network)[-1]):
        block = block[network.mask[block]]
        genes = near(network, block, 3)
        score, expected = (
            problem.scorer(network, block),
            plain_losses(kind, network, block, genes, X),
        )
        for _ in range(2):  # A call must leave nothing behind.
            assert score(genes) == pytest.approx(expected, rel=2e-5)


@pytest.mark.parametrize("kind", ["frozen convolution", "lstm", "batch statistics", "in place"])
@pytest.mark.parametrize("chunk_size", [1, 10, 60])
def test_small_chunks_and_more_threads_change_no_loss(kind, chunk_size):
    module, X = zoo.made(kind)
    network = TorchNetwork(module, chunk_size=chunk_size)
    for block in by_layer(network)[-2:]:
        genes = near(network, block, 7)
        one, two = (
            Classification(X, zoo.LABELS, "log_loss", n_jobs=jobs).scorer(network, block)(genes)
            for jobs in (1, 2)
        )
        assert one.tolist() == two.tolist()
        assert one == pytest.approx(plain_losses(kind, network, block, genes, X), rel=2e-5)


@pytest.mark.parametrize("kind", ["frozen convolution", "batch statistics"])
def test_a_minibatch_is_scored_on_its_own_rows_as_they_then_are(kind):
    module, X = zoo.made(kind)
    network, problem = TorchNetwork(module), Classification(X, zoo.LABELS, "log_loss", batch_size=9)
    block = by_layer(network)[-1]
    genes, batch = near(network, block), problem.sample(np.random.default_rng(0))
    changed = problem.sample(np.random.default_rng(1))
    changed.X = -changed.X
    for own in (batch, batch.with_inputs(batch.X + 1), changed):
        expected = plain_losses(kind, network, block, genes, own.X, own.y)
        assert own.scorer(network, block)(genes) == pytest.approx(expected, rel=2e-5)


def counting(layer):
    """The rows of each call that the layer gets from now on."""
    calls = []
    layer.register_forward_hook(lambda _, inputs, __: calls.append(len(inputs[0])))
    return calls


@pytest.mark.parametrize("is_sequential", [True, False])
def test_what_comes_before_a_block_is_computed_once_for_the_population(is_sequential):
    module, X = zoo.made("convolutions")
    first, last = counting(module[0]), counting(module[-1])
    network = TorchNetwork(module if is_sequential else zoo.Around(lambda x, f: f(x), module))
    block = by_layer(network)[-1]
    score, genes = Classification(X, zoo.LABELS).scorer(network, block), near(network, block, 64)
    score(genes)
    first.clear(), last.clear()
    score(genes)
    assert (first, last) == ([] if is_sequential else [zoo.ROWS], [zoo.ROWS])


def test_a_frozen_start_is_computed_once_for_all_minibatches():
    module, X = zoo.made("frozen convolution")
    calls, network = counting(module[0]), TorchNetwork(module)
    evolve("pgpe", network, Classification(X, zoo.LABELS, batch_size=9), 500, 0)
    # The second call is the plain one that gives the reported loss.
    assert [rows for rows in calls if rows >= 9] == [zoo.ROWS] * 2


@pytest.mark.parametrize(
    "kind",
    ["convolutions", "attention", "embedding and transformer", "batch normalisation", "shared"],
)
def test_a_module_with_batching_rules_is_not_scored_in_a_loop(kind):
    module, X = zoo.made(kind)
    calls, network = counting(module), TorchNetwork(module)
    block = np.flatnonzero(network.mask)
    score, genes = Classification(X, zoo.LABELS).scorer(network, block), near(network, block, 30)
    score(genes)
    calls.clear()
    score(genes)
    assert calls == [zoo.ROWS]


def test_a_plain_perceptron_goes_to_the_kernels_unless_that_is_declined(monkeypatch):
    module, X = zoo.made("perceptron")
    network, calls = Classification(X, zoo.LABELS).prepare(TorchNetwork(module)), []
    zoo.searched(Classification(X, zoo.LABELS), network)  # The kernels are first compared with it.
    forward = nn.Tanh.forward
    monkeypatch.setattr(nn.Tanh, "forward", lambda *x: calls.append(1) or forward(*x))
    fast = zoo.searched(Classification(X, zoo.LABELS), network)
    assert not calls
    slow = zoo.searched(Classification(X, zoo.LABELS, compiled=False), network)
    assert (slow, bool(calls)) == (pytest.approx(fast), True)


@settings(max_examples=60)
@given(st.lists(st.sampled_from("LLLBTRSDIH"), max_size=5), st.booleans())
def test_no_sequence_of_simple_layers_is_mistaken_for_another(letters, is_tied):
    torch.manual_seed(0)
    kinds = {"T": nn.Tanh, "R": nn.ReLU, "S": nn.Sigmoid, "D": nn.Dropout, "I": nn.Identity}
    stages = [nn.Linear(3, 3)]
    for letter in letters:
        stages.append(kinds[letter]() if letter in kinds else nn.Linear(3, 3, letter != "B"))
        if letter == "H":
            stages[-1].register_forward_hook(lambda _, __, outputs: 2 * outputs)
    module, X = nn.Sequential(*stages, *stages[:is_tied]).eval(), np.eye(3)
    network = TorchNetwork(module)
    moved = network.with_genes(np.arange(4), [1, 2, 3, 4])
    expected = (zoo.outputs(zoo.loaded(module, moved.weights), X) ** 2).mean().item()
    score = Regression(X, 0 * X).scorer(network, np.arange(4))
    assert score(np.array([[1.0, 2, 3, 4]] * 2)) == pytest.approx([expected] * 2, rel=1e-4)


def reference_loss(loss, y, sums, weights):
    chances = sums.softmax(1) if sums.shape[1] > 1 else sums.sigmoid()
    targets = np.eye(3)[y] if sums.shape[1] > 1 else y[:, None]
    labels = chances.argmax(1) if sums.shape[1] > 1 else (sums[:, 0] > 0).long()
    if loss == "accuracy":
        return 1 - metrics.accuracy_score(y, labels, sample_weight=weights)
    if loss == "f1":
        return 1 - metrics.f1_score(y, labels, average="macro", sample_weight=weights)
    if loss == "log_loss":
        return metrics.log_loss(y, chances, sample_weight=weights)
    if loss == "mse":
        return metrics.mean_squared_error(targets, chances, sample_weight=weights)
    return loss(targets, chances.numpy())


def worst_error(targets, outputs):
    return np.abs(targets - outputs).max()


@pytest.mark.parametrize("loss", ["mse", "log_loss", "accuracy", "f1", worst_error])
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("device", zoo.DEVICES)
def test_each_loss_is_scikit_learns(loss, outputs, device):
    rng, y = np.random.default_rng(1), zoo.LABELS % max(2, outputs)
    X, weights = rng.normal(size=(zoo.ROWS, 2, 2)), None if callable(loss) else rng.random(zoo.ROWS)
    module = nn.Sequential(nn.Flatten(), nn.Linear(4, outputs)).double()
    network, problem = (
        TorchNetwork(module, device),
        Classification(X, y, loss, sample_weight=weights),
    )
    genes = near(network, block := np.arange(network.n_genes), 20)
    sums = [zoo.outputs(zoo.loaded(module, row), X) for row in genes]
    expected = [reference_loss(loss, y, x, weights) for x in sums]
    assert problem.scorer(network, block)(genes) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.parametrize("output", [None, "logistic"])
def test_regression_takes_tensors_and_targets_of_any_shape(loss, output):
    X, y = torch.rand(6, 2, 4, 4, requires_grad=True), torch.rand(6, 3, 4, 4)
    problem, network = Regression(X, y, loss), TorchNetwork(nn.Conv2d(2, 3, 1), output=output)
    result = evolve("pso", network, problem, 100, 0)
    answers = result.network.module()(X).detach()
    answers = answers.sigmoid() if output else answers
    error = functional.mse_loss if loss == "mse" else functional.l1_loss
    assert result.loss == pytest.approx(error(answers, y).item(), rel=1e-5)
    np.testing.assert_allclose(problem.predict(result.network, X), answers, atol=1e-6)
    expected = metrics.r2_score(y.flatten(1), answers.flatten(1))
    assert problem.score(result.network, X, y) == pytest.approx(expected, rel=1e-4)


def test_images_of_bytes_and_labels_of_text_are_taken():
    images = np.random.default_rng(0).integers(256, size=(6, 1, 2, 2), dtype=np.uint8)
    problem, module = Classification(images, list("ababab")), nn.Conv2d(1, 2, 2)
    expected = zoo.outputs(module, images.astype(float)).flatten(1).argmax(1)
    assert problem.predict(TorchNetwork(module), images).tolist() == ["ab"[k] for k in expected]
    with pytest.raises(InputError, match=r"rows of shape \(4,\), not \(1, 2, 2\)"):
        problem.predict(TorchNetwork(module), images.reshape(6, 4))


@pytest.mark.parametrize(
    ("values", "function"),
    [
        (np.array([[2**30 + 1], [2**30 + 2]]), lambda x: (x.long() % 4).float()),
        (np.array([[True], [False]]), lambda x: (~x).float()),
        (np.array([[3], [200]], np.uint8), lambda x: x if x.is_floating_point() else x / 255),
    ],
)
def test_whole_numbers_reach_a_module_as_they_came_if_it_takes_them(values, function):
    module = nn.Sequential(zoo.Around(function), nn.Linear(1, 1))
    problem, expected = Regression(values, [0.0, 0.0]), zoo.outputs(module, values)[:, 0]
    assert problem.evaluate(TorchNetwork(module)) == pytest.approx(expected.square().mean().item())
    np.testing.assert_allclose(problem.predict(TorchNetwork(module), values), expected)


def test_whole_numbers_that_a_subclass_has_scaled_stay_scaled():
    problem, module = (
        Regression([[1], [3]], [0.0, 0.0]),
        zoo.Around(lambda x, f: f(x * 1.0), nn.PReLU()),
    )
    problem.X = problem.X / 2
    assert problem.evaluate(TorchNetwork(module)) == (0.5**2 + 1.5**2) / 2


def test_lists_of_tensors_and_narrow_floats_are_data_too():
    X, y = torch.rand(4, 2, 2).bfloat16(), torch.tensor([0, 1, 1, 0])
    for data in ((X, y), (list(X.float().requires_grad_()), list(y))):
        problem = Classification(*data)
        assert (problem.X.tolist(), problem.y.tolist()) == (X.tolist(), y.tolist())


@pytest.mark.parametrize("compiled", [True, False])
def test_a_last_softmax_or_sigmoid_is_not_applied_twice(compiled):
    X, y = np.random.default_rng(0).normal(size=(9, 4)), np.arange(9) % 2
    for ending in ((nn.Linear(4, 2), nn.Softmax(1)), (nn.Linear(4, 1), nn.Sigmoid())):
        problem = Classification(X, y, "log_loss", compiled=compiled)
        result = evolve("pso", TorchNetwork(nn.Sequential(*ending)), problem, 60, 0)
        chances = zoo.outputs(result.network.module(), X)[:, -1]
        assert result.loss == pytest.approx(metrics.log_loss(y, chances), rel=1e-4)
        assert problem.predict(result.network, X).tolist() == (chances > 0.5).tolist()
        np.testing.assert_allclose(result.network(X)[:, -1], chances)


def test_targets_with_their_axes_in_another_order_are_refused():
    problem = Regression(np.ones((2, 2, 4, 4)), np.ones((2, 4, 4, 3)))
    with pytest.raises(InputError, match=r"\(3, 4, 4\), but y's are \(4, 4, 3\)"):
        problem.prepare(TorchNetwork(nn.Conv2d(2, 3, 1)))


def test_tokens_with_fractions_and_pytorchs_own_losses_are_refused():
    module, X = zoo.made("embedding and transformer")
    problem, network = Classification(X, zoo.LABELS), TorchNetwork(module)
    with pytest.raises(InputError, match=r"as torch.float32, RuntimeError"):
        problem.predict(network, X + 0.5)
    with pytest.raises(InputError, match="whole numbers"):
        Classification(np.r_[X[:-1], X[-1:] + 0.5], zoo.LABELS).evaluate(TorchNetwork(module))
    for loss in (nn.CrossEntropyLoss(), functional.cross_entropy):
        with pytest.raises(InputError, match="give loss='log_loss'"):
            evolve("pso", network, Classification(X, zoo.LABELS, loss))


@pytest.mark.parametrize("loss", ["log_loss", "accuracy", "f1", worst_error])
def test_a_candidate_that_is_not_finite_loses_alone(loss):
    module = nn.Sequential(nn.Linear(1, 1), nn.ReLU(), zoo.Around(lambda x: (1 - x).sqrt()))
    score = Classification([[0.1], [0.2]], [0, 1], loss).scorer(TorchNetwork(module), [0, 1])
    losses = score(np.array([[1, 0], [0, -np.inf], [np.nan, 0], [0, 5], [0, -1e300], [1, 0]]))
    assert losses[1:5].tolist() == [np.inf] * 4
    assert losses[0] == pytest.approx(losses[5]) != np.inf
    assert score(np.empty((0, 2))).shape == (0,)


def test_an_empty_block_leaves_each_candidate_the_networks_own_loss():
    module, X = zoo.made("convolutions")
    score = Classification(X, zoo.LABELS, "log_loss").scorer(TorchNetwork(module), [])
    assert score(np.empty((2, 0))) == pytest.approx([zoo.cross_entropy(module, X)] * 2, rel=1e-5)


sizes = st.integers(1, 5) | st.tuples(st.integers(1, 5), st.integers(1, 5))


@settings(max_examples=300)
@given(sizes, st.none() | sizes, st.integers(0, 2), st.integers(1, 2), st.booleans(), st.booleans())
def test_the_faster_pooling_is_pytorchs(size, stride, padding, dilation, ceil_mode, is_solid):
    x = torch.randn(2, 2, 7, 4, *[5] * is_solid, generator=torch.Generator().manual_seed(0))
    x[0, 0, 1, 1] = torch.nan
    pool = (nn.MaxPool3d if is_solid else nn.MaxPool2d)(size, stride, padding, dilation)
    pool.ceil_mode = ceil_mode and dilation == 1
    try:
        expected = pool(x)
    except RuntimeError:
        with FasterOperations(), pytest.raises(RuntimeError):
            pool(x)
    else:
        with FasterOperations():
            found = pool(x)
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
        assert found.is_contiguous()
