"""PyTorch modules with their inputs, and their losses as plain PyTorch computes them."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

torch.set_num_threads(1)  # Tests run side by side, and idle threads would spin.

ROWS, CLASSES = 24, 3
LABELS = np.arange(ROWS) % CLASSES
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


class Around(nn.Module):
    """`function(inputs, *parts)` as a module that is no Sequential."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)

    def watch(self, *_):
        """A hook."""


class Enclosing(nn.Module):
    """Its functions hold the module itself."""

    def __init__(self):
        super().__init__()
        self.first, self.norm, self.head = nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Linear(5, CLASSES)
        self.steps = [lambda x: self.norm(self.first(x))]
        self.last, self.seen = lambda x, head=self.head: head(x), {}
        self.first.register_forward_hook(lambda _, __, sums: self.seen.update(sums=sums))

    def forward(self, x):
        return self.last(self.steps[0](x) + self.seen.pop("sums"))


class Caching(nn.Linear):
    kept = None

    def forward(self, x):
        if self.kept is None:
            self.kept = self.weight.tanh()
        return x @ self.kept.T + self.bias


class Listing(nn.Linear):
    def __init__(self):
        super().__init__(4, CLASSES)
        self.listed = [self.weight]

    def forward(self, x):
        return x @ self.listed[0].T + self.bias


class Merging(nn.Linear):
    """As a low-rank adapter does, it adds its change to a frozen weight on leaving training."""

    def __init__(self):
        super().__init__(4, CLASSES)
        self.weight.requires_grad_(False)
        self.change = nn.Parameter(torch.zeros(CLASSES, 4))

    def train(self, mode=True):  # It returns nothing, as many do.
        if mode != self.training:
            self.weight.data += -self.change.data if mode else self.change.data
        super().train(mode)


def padded():
    def forward(x, table, encoder, head):
        ignored = torch.arange(5, device=x.device) > x[:, :1]
        return head(encoder(table(x), src_key_padding_mask=ignored).mean(1))

    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, batch_first=True), 1)
    return Around(forward, nn.Embedding(7, 4), encoder, nn.Linear(4, CLASSES))


class Counter(nn.Module):
    """A recurrent module, as control and Sequences call one."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.cell, self.head = nn.GRUCell(inputs, 3), nn.Linear(3, outputs)

    def forward(self, x, state):
        state = self.cell(x, state)
        return self.head(state), state


class Plain:
    """A policy in plain PyTorch."""

    def __init__(self, module, action, recurrent=False):
        self.module, self.action, self.recurrent = module, action, recurrent

    def reset(self):
        self.state = None

    def __call__(self, observation):
        inputs = torch.tensor(observation).to(next(self.module.parameters()))[None]
        if self.recurrent:
            outputs, self.state = self.module(inputs, self.state)
        else:
            outputs = self.module(inputs)
        return self.action(outputs[0].detach().cpu().double())


class Peak(TorchDispatchMode):
    """The bytes of the largest storage that an operation has made, batched ones included."""

    bytes = 0

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        made = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor) and not func.is_view]
        self.bytes = max([self.bytes, *(x.untyped_storage().nbytes() for x in made)])
        return result


def perceptron():
    return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, CLASSES, bias=False))


def convolutional():
    first = nn.Conv2d(2, 3, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, nn.Conv2d(3, 4, 2), nn.Tanh(), nn.Flatten(), nn.Linear(16, 3))


def last_step(x, recurrent, head):
    return head(recurrent(x)[0][:, -1])


def recurrent(kind, **options):
    layer = kind(4, 3, batch_first=True, **options)
    return Around(last_step, layer, nn.Linear(3 * (1 + layer.bidirectional), CLASSES))


def attending():
    def forward(x, attention, head):
        return head(attention(x, x, x)[0].mean(1))

    return Around(forward, nn.MultiheadAttention(4, 2, 0.5, batch_first=True), nn.Linear(4, 3))


def transformer():
    block = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)
    return nn.Sequential(nn.Embedding(7, 4, padding_idx=0), block, nn.Flatten(), nn.Linear(20, 3))


def normalized(**options):
    module = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5, **options), nn.Linear(5, CLASSES))
    module(3 * torch.randn(9, 4))  # So that its statistics are not the neutral ones.
    return module


def shared():
    twice, tied = nn.Linear(4, 4), nn.Linear(4, 4)
    tied.weight = twice.weight
    inner = Around(lambda x, a, b, c: a(b(c(x).tanh()).tanh()), twice, tied, twice)
    return nn.Sequential(twice, nn.Tanh(), nn.Linear(4, 4), inner, nn.Linear(4, CLASSES))


def frozen(make):
    module = make()
    module[0].requires_grad_(False)
    return module


def branching():
    def forward(x, first, head):
        hidden = first(x)
        return head(hidden if hidden.mean() > 0 else -hidden)

    return Around(forward, nn.Linear(4, 5), nn.Linear(5, CLASSES))


def in_place():
    def forward(x, first, head):
        x *= 2
        x += first(x.clone())
        return head(x)

    rest = Around(forward, nn.Linear(4, 4), nn.Linear(4, CLASSES))
    return nn.Sequential(nn.LeakyReLU(0.3, inplace=True), nn.Linear(4, 4), rest)


def pruned():
    from torch.nn.utils import parametrizations, prune

    module = perceptron()
    prune.random_unstructured(module[0], "weight", 0.5)
    parametrizations.weight_norm(module[2])
    return module


_TABLE, _STEPS = (4,), (5, 4)
_KINDS = {
    "perceptron": (perceptron, _TABLE),
    "convolutions": (convolutional, (2, 6, 6)),
    "lstm": (lambda: recurrent(nn.LSTM, num_layers=2, dropout=0.5), _STEPS),
    "gru": (lambda: recurrent(nn.GRU, bidirectional=True), _STEPS),
    "rnn": (lambda: recurrent(nn.RNN), _STEPS),
    "attention": (attending, _STEPS),
    "embedding and transformer": (transformer, "tokens"),
    "batch normalisation": (normalized, _TABLE),
    "batch statistics": (lambda: normalized(track_running_stats=False), _TABLE),
    "dropout": (lambda: nn.Sequential(perceptron(), nn.Dropout(), nn.PReLU()), _TABLE),
    "shared": (shared, _TABLE),
    "frozen convolution": (lambda: frozen(convolutional), (2, 6, 6)),
    "frozen perceptron": (lambda: frozen(perceptron), _TABLE),
    "float64": (lambda: convolutional().double(), (2, 6, 6)),
    "branching": (branching, _TABLE),
    "in place": (in_place, _TABLE),
    "pruned": (pruned, _TABLE),
    "enclosing": (Enclosing, _TABLE),
    "caching": (lambda: nn.Sequential(nn.Linear(4, 4), Caching(4, CLASSES)), _TABLE),
    "listing": (Listing, _TABLE),
    "merging": (Merging, _TABLE),
    "padded": (padded, "tokens"),
}
KINDS = list(_KINDS)


def made(kind, seed=0):
    """A module, in training mode, and its inputs."""
    (make, shape), rng = _KINDS[kind], np.random.default_rng(seed)
    torch.manual_seed(seed)
    if shape == "tokens":
        return make(), rng.integers(7, size=(ROWS, 5))
    return make(), rng.normal(size=(ROWS, *shape))


def outputs(module, X):
    """By plain PyTorch, fetched to the CPU. A GPU computes them in true float32."""
    like, inputs = next(module.parameters()), torch.tensor(X)
    inputs = inputs.to(like.dtype) if inputs.is_floating_point() else inputs
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return module(inputs.to(like.device)).detach().cpu()


def cross_entropy(module, X, y=LABELS):
    return functional.cross_entropy(outputs(module, X), torch.tensor(y)).item()


def searched(problem, network):
    """The network's loss as a search finds it, in a population."""
    return problem.scorer(network, [0])(np.array([network.weights[:1]] * 2))[1]


def loaded(module, genes):
    """The module itself, in evaluation mode, with these values in its trainable parameters."""
    trainable = [x for x in module.parameters() if x.requires_grad]
    nn.utils.vector_to_parameters(torch.tensor(genes, dtype=trainable[0].dtype), trainable)
    module.eval()
    return module
