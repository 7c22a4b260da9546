"""How a result shows itself: its `repr`, and its table and figure in a notebook."""

import base64
import dataclasses
import io
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from kinds import Waves
from named import named
from neuroevo import Fitness, History, Network, evolve, strategy_names


class Shown(HTMLParser):
    """The table's texts by name, the tags, and the image's attributes in a result's HTML."""

    def __init__(self, result):
        super().__init__()
        self.tags, self.texts, self.image = set(), [], None
        self.feed(result._repr_html_())
        self.table = dict(zip(self.texts[::2], self.texts[1::2], strict=True))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            self.image = dict(attrs)

    def handle_data(self, data):
        self.texts.append(data)

    def has_a_curve(self):
        png = base64.b64decode(self.image["src"].removeprefix("data:image/png;base64,"))
        pixels = np.array(Image.open(io.BytesIO(png)).convert("RGB"), int)
        return (pixels[..., 2] - pixels[..., 0] > 100).any()  # Only the curve is blue.


def squares(network):
    return np.square(network.weights).sum()


def run(function=squares, strategy="pso", **options):
    return evolve(strategy, Network([2, 1]), Fitness(function, **options), 1500, seed=3)


def with_losses(losses):
    history = History({"evaluations": 10 * np.arange(1, len(losses) + 1), "loss": losses})
    return dataclasses.replace(run(), history=history, loss=losses[-1])


@pytest.fixture
def drawn(monkeypatch):
    """The axes of each figure that is saved."""
    axes, save = [], Figure.savefig

    def noting(figure, *args, **options):
        axes.extend(figure.axes)
        save(figure, *args, **options)

    monkeypatch.setattr(Figure, "savefig", noting)
    return axes


def test_a_result_shows_its_facts_and_draws_its_history(drawn):
    result = run(lambda network: {"loss": squares(network), "energy": 2.5}, "de")
    shown = Shown(result)
    assert float(shown.table.pop("loss")) == pytest.approx(result.loss, rel=1e-5)
    assert shown.table == {
        "status": "budget: the budget is spent",
        "evaluations": f"{result.evaluations:,}",
        "seed": "3",
        "network": repr(result.network),
        "measures": "energy = 2.5",
    }
    assert shown.has_a_curve()
    assert f"to {result.loss:.4g} after {result.evaluations:,}." in shown.image["alt"]
    history = np.c_[result.history["evaluations"], result.history["loss"]]
    assert np.array_equal(drawn[0].lines[0].get_xydata(), history)
    assert plt.get_fignums() == []


@pytest.mark.slow
@pytest.mark.parametrize("name", strategy_names())
def test_every_strategys_result_shows_itself(name, iris):
    result = evolve(named(name), Network([4, 3, 3]), iris, 1000, 0)
    shown = Shown(result)
    assert shown.has_a_curve()
    assert shown.table.get("message", "") == result.message
    for label, members in (("front", result.front), ("archive", result.archive or ())):
        assert int(shown.table.get(label, "0").split()[0]) == len(members)
    assert len(repr(result)) < 300


@pytest.mark.parametrize(
    ("losses", "scale"),
    [
        ([5.0, 0.01], "log"),
        ([5.0, 4.0], "linear"),
        ([5.0, 0.0], "linear"),
        ([5.0, -500.0], "linear"),
        ([0.0, 0.0], "linear"),
        ([2.0], "linear"),
        ([np.inf, np.nan, 5.0, 0.01], "log"),
        ([1.0, -np.inf], "linear"),
        ([sys.float_info.max, 1e99, 5e-324], "log"),
        ([sys.float_info.max, 1.0, -sys.float_info.max], "linear"),
    ],
)
def test_any_losses_are_drawn_and_only_positive_ones_on_a_log_scale(losses, scale, drawn):
    assert Shown(with_losses(losses)).has_a_curve()
    assert drawn[0].get_yscale() == scale


def test_a_run_without_a_finite_loss_has_its_message_and_no_figure():
    shown = Shown(run(lambda _: np.nan))
    assert (shown.table["loss"], shown.image) == ("inf", None)
    assert shown.table["message"] == "No candidate had a finite loss."


def test_a_million_entries_give_a_small_figure_that_keeps_the_extremes(drawn):
    losses = np.random.default_rng(0).normal(size=1_000_000)
    assert len(with_losses(losses)._repr_html_()) < 200_000
    x, y = drawn[0].lines[0].get_data()
    assert (x[0], x[-1], y.min(), y.max()) == (10, 10_000_000, losses.min(), losses.max())


def test_a_noisy_run_and_a_run_so_far_show_themselves():
    problem, so_far = Fitness(lambda x, rng: squares(x) + rng.normal(), noisy=True), []
    result = evolve("cma-es", Network([2, 1]), problem, 200, 0, callbacks=[so_far.append])
    assert Shown(result).has_a_curve()
    assert Shown(so_far[0]).table["status"].startswith("running")


def test_a_users_text_is_escaped_and_a_long_one_is_cut():
    text = '<b title="x">a & b</b>'

    class Wordy(Waves):
        def __repr__(self):
            return f"{text}\n" * 1000

    measures = {f"{text}{k}": 1.0 for k in range(100)}
    result = dataclasses.replace(run(), network=Wordy(4, 2, 3), message=text, measures=measures)
    shown = Shown(result)
    assert "b" not in shown.tags
    assert shown.table["message"] == text
    assert shown.table["network"].startswith(text)
    assert shown.table["measures"].startswith(text)
    assert shown.table["measures"].endswith("and 88 more")
    assert len(shown.table["network"]) <= 200
    assert len(repr(result)) < 300
    assert "\n" not in repr(result)


def test_a_strategys_own_kind_of_archive_is_shown():
    for archive, text in (({"a": 1}, "1 member"), (np.ones(3), "3 members"), (7, "7")):
        result = dataclasses.replace(run(), extras={"archive": archive})
        assert Shown(result).table["archive"] == text


def test_the_repr_has_the_outcome_and_the_seed():
    result = dataclasses.replace(run(), loss=0.123456789, evaluations=1500)
    assert repr(result) == (
        "Result(status='budget', loss=0.123457, evaluations=1500, seed=3, "
        f"network={result.network!r})"
    )


@pytest.mark.slow
def test_matplotlib_is_imported_only_to_draw_and_no_backend_is_chosen(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    script = """
import sys
from neuroevo import Fitness, Network, evolve
result = evolve("pso", Network([1, 1]), Fitness(lambda x: x.weights.sum()), 100, 0)
repr(result)
assert "matplotlib" not in sys.modules
assert "<img" in result._repr_html_()
assert "matplotlib.pyplot" not in sys.modules
assert sys.modules["matplotlib"].get_backend(auto_select=False) is None
"""
    subprocess.run([sys.executable, "-c", script], check=True)
