"""A strategy of your own: Rprop from several starts, keeping the best."""

from dataclasses import dataclass

from neuroevo import Network, State, Strategy, evolve
from neuroevo_experiments import load_split, plot_convergence
from neuroevo_strategies import Rprop


@dataclass(kw_only=True)
class Starts(State):
    done: int = 0  # A checkpoint saves this field with the rest of the state.


class MultiStart(Strategy):
    def __init__(self, starts=5, epochs=100):
        self.starts, self.epochs = starts, epochs

    def start(self, network, run):
        run.check(Rprop(), network, self.epochs)  # This refuses a problem without gradients.
        return Starts(network=network)

    def step(self, state, run):
        fresh = state.network.initialized(run.rng)
        trained = run.delegate(Rprop(), fresh, until=lambda _, spent: spent >= self.epochs)
        state.offer(trained.network, trained.loss)
        state.done += 1
        state.finished = state.done == self.starts


result = evolve(MultiStart(), Network([4, 6, 3]), load_split("iris").problem(), seed=0)
print(f"loss {result.loss:.4f}")
plot_convergence({"Five starts": result.history}).figure.savefig("own_strategy.png")
