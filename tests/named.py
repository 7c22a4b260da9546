"""Every registered name as a strategy that runs on any problem, for suites that try them all."""

from neuroevo import make_strategy

# "loss" and "links" are the measures that every problem has. Of the three that keep a front, the
# first changes links, the second only weights, and the third weights within bounds.
_LOSSES = {"loss": (0, 1, 8)}
KEEPING = {
    "nsga2": {"population": 20},
    "nsga3": {"population": 20, "variation": "weights"},
    "sms-emoa": {"population": 20, "variation": "weights", "bounds": (-8, 8)},
    "map-elites": {"population": 20, "grid": _LOSSES},
    "cma-mae": {"population": 10, "emitters": 2, "grid": _LOSSES},
    "novelty": {"behaviour": ["loss"], "size": 20},
    "keep": {"strategy": "ga", "grid": _LOSSES},
}
#: Those of them that only move weights.
KEEPING_ON_WEIGHTS = tuple(name for name in KEEPING if name != "nsga2")


def named(name, **options):
    """The strategy of this name. One that keeps a front or an archive gets what it needs."""
    return make_strategy(name, **KEEPING.get(name, {}) | options)
