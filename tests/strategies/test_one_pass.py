"""PSO and DE do in one compiled pass what their stock operators would, and only for those."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import compiled
from neuroevo_strategies import DE, PSO
from neuroevo_strategies.optimizers.draws import LEVELS, levels
from neuroevo_strategies.optimizers.pso import Swarm, inertia_velocity

OPTIMIZERS = st.one_of(
    st.builds(
        PSO,
        st.integers(2, 9),
        inertia=st.sampled_from([0.73, 40.0]),
        neighbourhood=st.sampled_from(["global", "ring"]),
        max_velocity=st.sampled_from([None, 0.1]),
    ),
    st.builds(
        DE,
        st.integers(4, 9),
        variant=st.sampled_from(["rand", "current-to-best"]),
        crossover_rate=st.sampled_from([0.0, 0.6, 1.0]),
    ),
)


def asked(optimizer, genes, threads=1):
    search, found = optimizer.start(np.linspace(-1, 1, genes, dtype=np.float32), 0), []
    search.run_threads = threads
    for _ in range(30):
        found.append(search.ask())
        search.tell(found[-1], np.fmin(np.abs(found[-1].astype(float)).sum(axis=1), np.inf))
    return found


@given(OPTIMIZERS, st.sampled_from([1, 3, 27, 701, 2500]), st.integers(1, 3))
def test_one_pass_on_any_threads_has_the_bits_of_the_operators(optimizer, genes, threads):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("neuroevo.optimizers.base._MIN_THREADED", 0)
        found = asked(optimizer, genes, threads)
    for slot in {"select", "velocity", "donors"} & set(optimizer.slot_names):
        optimizer.decorate(slot, lambda plain: lambda *x, **options: plain(*x, **options))
    np.testing.assert_array_equal(found, asked(optimizer, genes))


@given(st.integers(1, 6), st.sampled_from([1, 5, 700]), st.booleans(), st.sampled_from("fd"))
def test_the_velocity_is_the_formula_in_either_precision(particles, genes, is_ring, dtype):
    x, v, own, leaders = np.random.default_rng(0).normal(size=(4, particles, genes)).astype(dtype)
    swarm, leaders = Swarm(x, v, own, np.zeros(particles)), leaders if is_ring else leaders[:1]
    pulls = levels(np.random.default_rng(1), (2, particles, genes)) / LEVELS
    found = inertia_velocity(
        swarm, leaders, rng=np.random.default_rng(1), inertia=0.7, cognitive=1.2, social=1.9
    )
    expected = 0.7 * v + 1.2 * pulls[0] * (own - x) + 1.9 * pulls[1] * (leaders - x)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_stock_operator_with_other_options_is_followed():
    changed = PSO()
    changed.register("velocity", inertia_velocity, inertia=0.2, cognitive=1.5, social=1.5)
    np.testing.assert_array_equal(asked(changed, 5), asked(PSO(inertia=0.2), 5))


@pytest.mark.parametrize(("kind", "method"), [(PSO, "apply_select"), (DE, "apply_mate")])
def test_a_subclass_that_applies_a_slot_in_its_own_way_is_called(kind, method):
    calls = []

    def counted(self, *arguments):
        calls.append(arguments)
        return getattr(kind, method)(self, *arguments)

    own = type("Own", (kind,), {method: counted})
    np.testing.assert_array_equal(asked(own(), 5), asked(kind(), 5))
    assert len(calls) == 29


@compiled
def doubled(x):
    return 2 * x


@compiled
def sum_of_doubles(values):
    return sum([doubled(x) for x in values])


def test_a_compiled_function_may_call_another():
    assert sum_of_doubles(np.arange(4)) == 12
