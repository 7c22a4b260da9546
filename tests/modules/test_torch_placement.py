"""Where tensors go, without a GPU.

PyTorch's meta device stands in for one. It computes shapes and no values, so what is read back from
it is made up. Like a GPU, the stand-in refuses to mix its tensors with the host's. Like Apple's
GPUs, it has no float64, not even on the way to the host.
"""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import zoo
from neuroevo import Classification, Control, InputError, Run, Seeds, by_layer, by_neuron, evolve
from neuroevo.torch import TorchNetwork
from neuroevo.torch import network as network_file
from neuroevo.torch.devices import full_precision

_COPIES = [getattr(torch.ops.aten, name).default for name in ("lift_fresh", "detach", "_to_copy")]


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.fetched, self.on_host = [], []

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        places = {x.device.type for x in tensors if x.ndim}
        is_there = "meta" in places or kwargs.get("device") == torch.device("meta")
        types = [kwargs["dtype"]] if kwargs.get("dtype") else [x.dtype for x in tensors]
        if is_there and torch.float64 in types:
            raise TypeError("the device has no float64")
        if func is torch.ops.aten._to_copy.default and args[0].is_meta:
            if kwargs.get("device") == torch.device("cpu"):
                self.fetched.append(args[0].numel())
                return torch.ones(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        else:
            assert len(places) < 2, f"{func} mixes devices"
        if places == {"cpu"} and func not in _COPIES:
            self.on_host.append(func)
        return func(*args, **kwargs)


@pytest.fixture
def device(monkeypatch):
    """With a list of the sizes of the arrays that were sent to it."""
    stand_in, make = StandIn(), torch.tensor
    stand_in.sent = []

    def tensor(values, **options):
        if options.get("device") == torch.device("meta"):
            stand_in.sent.append(np.size(values))
        return make(values, **options)

    monkeypatch.setattr(network_file, "checked_device", torch.device)
    monkeypatch.setattr(torch, "tensor", tensor)
    return stand_in


@pytest.mark.parametrize("loss", ["mse", "log_loss", "accuracy", "f1"])
@pytest.mark.parametrize(
    "kind",
    ["perceptron", "frozen convolution", "gru", "batch normalisation", "embedding and transformer"],
)
def test_a_generation_sends_only_genes_and_row_numbers_and_fetches_only_losses(kind, loss, device):
    module, X = zoo.made(kind)
    network, rng = TorchNetwork(module, "meta"), np.random.default_rng(0)
    problem = Classification(X, zoo.LABELS, loss, batch_size=9)
    for block in (by_layer(network)[-1], by_neuron(network)[1]):
        for _ in range(2):  # The first one sends the data, and tries the module.
            device.sent.clear(), device.fetched.clear(), device.on_host.clear()
            with device:
                problem.sample(rng).scorer(network, block)(np.zeros((5, len(block))))
        assert sum(device.sent) <= 9 + 6 * len(block) + network.n_genes
        assert X[:9].size not in device.sent
        assert (device.fetched, device.on_host) == ([5], [])


def test_seeds_send_only_their_noise_and_a_step_stays_on_the_device(device):
    module = nn.Sequential(nn.Linear(200, 300), nn.GELU(), nn.Linear(300, 3))
    problem = Classification(np.ones((zoo.ROWS, 200)), zoo.LABELS, batch_size=9)
    run = Run(problem, None, np.random.default_rng(0))
    with device:
        network = problem.prepare(TorchNetwork(module, "meta"))
        seeds = Seeds(network, range(4), [0.1] * 4, range(6), [1] * 6)
        for _ in range(2):  # The first one sends the data, and tries the module.
            device.sent.clear(), device.fetched.clear(), device.on_host.clear()
            run.score(seeds := seeds.with_like(seeds.step(np.ones(6), network, 0.1)()))
    noise = 2 * 6 * (200 + 300 + 300 + 300 + 3 + 3)  # Six seeds, for the step and for the scores.
    assert noise < sum(device.sent) < noise + 200  # The rest is row numbers and scales.
    assert (device.fetched, device.on_host) == ([6], [])


def test_runs_policies_and_the_returned_module_keep_to_the_device(device):
    module, X = zoo.made("batch normalisation")
    own = Classification(X, zoo.LABELS, lambda targets, outputs: np.abs(targets - outputs).max())
    counter = TorchNetwork(zoo.Counter(3, 1), "meta", recurrent=True)
    with device:
        best = evolve("gilt-pso", TorchNetwork(module, "meta"), own, 60, 0).network
        assert own.predict(best, X).shape == (zoo.ROWS,)
        game = Control("Pendulum-v1", max_steps=2, normalize=True)
        actor = evolve("pso", counter, game, 60, 0).network
        assert actor.module()(torch.ones(2, 3, device="meta"), None)[0].shape == (2, 1)
    assert {x.device.type for x in best.module().state_dict().values()} == {"meta"}
    assert {x.device.type for x in module.state_dict().values()} == {"cpu"}


def test_a_float64_module_is_refused_by_a_device_without_that_type(device):
    module = zoo.perceptron().double()
    with device, pytest.raises(InputError, match=r"cannot hold.*float64.*module\.float\(\)"):
        TorchNetwork(module, "meta")


def test_cudnn_is_exact_until_the_last_user_leaves_and_a_module_may_still_set_its_flags():
    def settings():
        return cudnn.allow_tf32, cudnn.deterministic, cudnn.benchmark

    cudnn, gpu = torch.backends.cudnn, torch.device("cuda")
    with cudnn.flags(enabled=True, benchmark=True):
        with full_precision(gpu):
            with full_precision(gpu), cudnn.flags(enabled=False):
                assert not cudnn.enabled
            assert settings() == (False, True, False)
        assert settings() == (True, False, True)


def test_the_stand_in_notices_a_tensor_that_was_left_behind(device):
    left = torch.ones(3)
    network = TorchNetwork(zoo.Around(lambda x, f: f(x) + left, zoo.perceptron()), "meta")
    with device, pytest.raises(AssertionError, match="mixes devices"):
        network(torch.ones(2, 4, device="meta"))
