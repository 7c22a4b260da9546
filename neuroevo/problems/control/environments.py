"""Making, lending and closing copies of a Gymnasium environment."""

import difflib
import math
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from neuroevo.base.options import OptionError
from neuroevo.base.seeding import borrowed_globals, seed_globals
from neuroevo.checks import InputError
from neuroevo.problems.control.gymnasium_api import (
    OLD_GYM,
    check_interface,
    first_observation,
    space_of,
)
from neuroevo.workers.guest import is_handed_out

#: Checks play this seed. It is the last before those of training, and far from those of `score`.
SPARE_SEED = 2**24 - 1
_DEFAULT_STEPS = 10_000
# New copies count as cheap if each takes under 2 ms, or if all take under 2% of a run's time.
_QUICK_SECONDS, _SHARE_FOR_MAKING = 0.002, 0.02
# These draw only from the generator that `reset` seeds, and keep nothing from episode to episode.
_REPEATING = ("gymnasium.envs.classic_control.", "gymnasium.envs.mujoco.")
_EXTRAS = {"mujoco": "mujoco", "box2d": "box2d", "pygame": "control"}


class Environments:
    """Lends copies of one environment. Outside a `kept` block, a copy is closed when it comes back.

    Attributes:
        spec: Gymnasium's record of the id, or None if a function makes them.
        source, options: The spec or the function that makes a copy, and its keywords.
        observations: The observation space, as a `Space`.
        first_inputs: The flattened observation with which one episode begins.
        always_repeats: Whether the task is one of Gymnasium's own, which a seed always fixes.
        has_limit: Whether `max_steps` comes from the user or the environment, and is no default.
        play_alike: What a comparison of copies has shown in the present `kept` block, if any.
        longest: The length of the longest reported episode in that block.
    """

    play_alike: bool | None
    _seconds_each: float
    _episodes: int
    _made_since_kept: int

    def __init__(
        self, env: str | Callable[..., Any], options: Mapping[str, Any], max_steps: int | None
    ) -> None:
        try:
            import gymnasium
        except ImportError:
            raise InputError("Control needs Gymnasium: pip install '.[control]'.") from None
        if not isinstance(env, str) and not callable(env):
            raise InputError(f"env must be an id or a function that makes one, not {env!r}.")
        # Box2D warns of this as it is imported, and crashes Python if warnings are errors.
        warnings.filterwarnings("ignore", r"builtin type \w+ has no __module__", DeprecationWarning)
        self.__setstate__({})
        with borrowed_globals(), explained(env), closing(self._make(env, options)) as first:
            _check_is_stateless(first)
            if callable(env):
                _check_is_new(first, env(**options))
            self.observation_space, self.action_space = first.observation_space, first.action_space
            self.observations = seen = space_of(first.observation_space, observed=True)
            self.first_inputs = np.array(seen.flattened(first_observation(first, SPARE_SEED)))
            limit = getattr(getattr(first, "spec", None), "max_episode_steps", None)
            limit = limit or _time_limit(first)
            # A spec, unlike an id, also works in a worker that has not registered it.
            self.spec = None if callable(env) else gymnasium.spec(first.spec.id)
        self.source, self.options = self.spec or env, {**options}
        if self.spec:
            self.options["disable_env_checker"] = True
        if self.spec and max_steps:
            self.options["max_episode_steps"] = max_steps
        self.max_steps: int = max_steps or limit or _DEFAULT_STEPS
        self._asked_steps, self.has_limit = max_steps or 0, bool(max_steps or limit)
        entry = self.spec.entry_point if self.spec and not self.spec.additional_wrappers else ""
        self.always_repeats = str(entry).startswith(_REPEATING)

    def new(self, **options: Any) -> Any:
        with explained(self.spec.id if self.spec else self.source):
            env = self._make(self.source, self.options | options)
        _time_limit(env, self._asked_steps)  # `max_steps` replaces a limit, as it does for an id.
        return env

    def new_for_pictures(self) -> Any:
        try:
            return self.new(render_mode="rgb_array")
        except OptionError:  # A function need not pass keywords on.
            env = self.new()
            getattr(env, "unwrapped", env).render_mode = "rgb_array"
            return env

    def _make(self, source: Any, options: Mapping[str, Any]) -> Any:
        import gymnasium

        began = time.perf_counter()
        env = source(**options) if callable(source) else gymnasium.make(source, **options)
        check_interface(env)
        self._seconds_each = min(self._seconds_each, time.perf_counter() - began)
        self._made_since_kept += 1
        return env

    def can_afford(self, copies: int) -> bool:
        """Say whether the time to make so many more copies would go unnoticed."""
        allowed = _SHARE_FOR_MAKING * (time.perf_counter() - self._kept_since)
        needed = (self._made_since_kept + copies) * self._seconds_each
        return self._seconds_each < _QUICK_SECONDS or needed < allowed

    def note_use(self, episodes: int) -> None:
        """Count episodes. State can build up slowly, so a comparison expires when they double."""
        self._episodes += episodes
        if self.play_alike is None:
            self._episodes_when_compared = self._episodes
        elif self.play_alike and self._episodes > 2 * self._episodes_when_compared:
            self.play_alike, self._episodes_when_compared = None, self._episodes

    @property
    def has_used_copy(self) -> bool:
        return bool(self._idle)

    @contextmanager
    def borrowed(self, fresh_for: int | None = None) -> Iterator[Any]:
        """Lend a copy that was used before, if there is one, or a new one for an episode's seed.

        A copy may draw its layout from a global generator as it is made. So those get a seed that
        follows the episode's, and that all of a search's copies share.
        """
        with self._lock:
            if fresh_for is not None:  # Some simulators allow only one copy at a time.
                _close_all(self._idle)
            env, is_sound = self._idle.pop() if self._idle else None, False
        if env is None:
            with borrowed_globals():
                seed_globals(-1 if fresh_for is None else 2**31 + fresh_for)
                env = self.new()
        try:
            yield env
            is_sound = True
        finally:
            with self._lock:
                # A search must not go on in a copy with another layout, which a resumed one lacks.
                if is_sound and (self._keepers or is_handed_out.get()) and fresh_for is None:
                    self._idle.append(env)
                else:
                    env.close()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Keep returned copies open within this block, so that they can be lent again."""
        with self._lock:
            if not self._keepers:
                self._forget(time.perf_counter())
            self._keepers += 1
        try:
            yield
        finally:
            with self._lock:
                self._keepers -= 1
                if not self._keepers:
                    _close_all(self._idle)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out all that changes in a run, so that a worker is sent this only once."""
        fresh = Environments.__new__(Environments)
        fresh.__setstate__({})
        return {**vars(self), **dict.fromkeys(vars(fresh))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._idle: list[Any] = []
        # A worker keeps its copy from call to call, for as long as it keeps this object.
        weakref.finalize(self, _close_all, self._idle)
        self._keepers, self._lock = 0, threading.Lock()
        self._seconds_each = math.inf
        self._forget(math.inf)

    def _forget(self, now: float) -> None:
        """Drop what is known only for one `kept` block."""
        self.play_alike = None
        self.longest = self._episodes = self._episodes_when_compared = self._made_since_kept = 0
        self._kept_since = now


def _close_all(copies: list[Any]) -> None:
    while copies:
        copies.pop().close()


def _wrappers(env: Any) -> Iterator[Any]:
    """Yield the environment's wrappers, from the outermost to the innermost."""
    while hasattr(env, "env"):
        yield env
        env = env.env


def _time_limit(env: Any, at_least: int = 0) -> int:
    """Raise the limit of each `TimeLimit` wrapper to `at_least`. Return the largest, or else 0."""
    from gymnasium.wrappers import TimeLimit

    # Gymnasium has no public way to read or change the limit of an environment without a spec.
    limits = [0]
    for wrapper in _wrappers(env):
        if isinstance(wrapper, TimeLimit):
            limits.append(max(wrapper._max_episode_steps, at_least))  # noqa: SLF001
            wrapper._max_episode_steps = limits[-1]  # noqa: SLF001
    return max(limits)


@contextmanager
def explained(env: object) -> Iterator[None]:
    """Turn Gymnasium's errors into InputErrors, which name any extra that is missing."""
    import gymnasium

    try:
        yield
    except TypeError as error:
        if "Gym is incompatible" in str(error):
            raise InputError(f"The environment {env!r} is a gym.Env. {OLD_GYM}") from None
        if not any(x in str(error) for x in ("unexpected keyword", "required positional")):
            raise
        raise OptionError(f"Cannot make the environment {env!r}: {error}") from None
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        # Gymnasium's own suggestions are too far-fetched: it takes "parking" for "CarRacing".
        ids = {name.lower(): name for name in gymnasium.registry}
        near = difflib.get_close_matches(str(env).lower(), ids, n=1, cutoff=0.8)
        raise InputError(
            f"Cannot make the environment {env!r}: {str(error).partition(' Did you')[0]} "
            + (f"Did you mean {ids[near[0]]!r}? " if near else "")
            + f"If a package registers it, name that package's module too, as in "
            f"'module:{str(env).rpartition(':')[2]}'."
        ) from None
    except gymnasium.error.Error as error:
        needs = isinstance(error, gymnasium.error.DependencyNotInstalled)
        extra = next((x for word, x in _EXTRAS.items() if word in str(error).lower()), None)
        cause = f"it needs pip install '.[{extra}]'." if needs and extra else error
        raise InputError(f"Cannot make the environment {env!r}: {cause}") from None


def _check_is_new(first: Any, second: Any) -> None:
    if getattr(first, "unwrapped", first) is getattr(second, "unwrapped", second):
        raise InputError(
            "The function gave the same environment twice. It must make a new one at each call, "
            "as in lambda: gymnasium.make(...)."
        )
    second.close()


def _check_is_stateless(env: Any) -> None:
    """Refuse a wrapper's running statistics, which no policy or checkpoint would hold."""
    for layer in _wrappers(env):
        if hasattr(type(layer), "update_running_mean") and layer.update_running_mean:
            is_of_rewards = hasattr(layer, "return_rms")
            advice = "Leave it out" if is_of_rewards else "Use normalize=True instead"
            raise InputError(
                f"{type(layer).__name__} learns from each episode, so returns would depend on "
                f"their order, and the policy would not play without it. {advice}."
            )
