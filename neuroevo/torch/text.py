"""The problem of earning a reward for the text that a language model generates."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo import checks
from neuroevo.base.arrays import as_examples, one_number
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable, check_is_network
from neuroevo.problems.data.supervised import Supervised
from neuroevo.torch.generation import ENDED, TOKEN_UNIT, Greedy
from neuroevo.torch.network import TorchNetwork

Reward = Callable[[str, str], float]


@stored("TextReward", options=("prompts", "max_new_tokens", "allowed_tokens"))
class TextReward(Supervised):
    """Maximise the mean of `reward(prompt, completion)` for a Hugging Face language model.

    The model may be causal, such as GPT-2 or Llama, or an encoder-decoder, such as T5. The loss is
    the negative of the mean reward. A completion is greedy: each token is the likeliest one,
    whatever the model's own settings for sampling are. A completion ends at an end-of-text token,
    and holds neither the prompt nor any special token.

    `predict(network, prompts)` returns a list of completions, and `score(network, prompts)` returns
    their mean reward. Those two methods and the reported loss use the model's own `generate`, on
    prompts without padding. During the search, rounding in half precision may choose another of
    two nearly equal tokens than `generate` would.

    Args:
        tokenizer: The model's tokenizer. It is not changed, and needs no padding token.
        prompts: The texts to complete. For a chat model, make each one with
            `tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)`.
            The search pads all prompts to the longest, so leave out any that are far longer than
            the rest.
        reward: A function of a prompt and its completion that returns a number, or True or False.
            It must always return the same value for the same two texts.
        max_new_tokens: The most tokens in a completion. With 1, the outputs of the frozen first
            blocks are kept between generations. Each later token has to pass through all the
            blocks for each candidate.
        allowed_tokens: The ids of the tokens that a completion may have, or None for all. It may
            hold lists of ids, as in `[tokenizer.encode(word) for word in words]`. Add
            `tokenizer.eos_token_id` if a completion may end early. For short answers, a short list
            saves most of the work.
        batch_size: The number of prompts in the minibatch that is drawn for each generation. None
            scores every generation on all the prompts.
        n_jobs: The number of threads that share a population, or -1 for one on each core. Several
            threads may call `reward` at the same time.
    """

    uncounted_options = ("tokenizer", "reward")

    def __init__(
        self,
        tokenizer: Any,
        prompts: Iterable[str],
        reward: Reward,
        *,
        max_new_tokens: int = 16,
        allowed_tokens: Iterable[int] | None = None,
        batch_size: int | None = 8,
        n_jobs: int = 1,
    ) -> None:
        if not hasattr(tokenizer, "batch_decode") or not callable(reward):
            raise InputError(
                "The order is TextReward(tokenizer, prompts, reward), with a Hugging Face "
                "tokenizer and a function reward(prompt, completion)."
            )
        self.prompts = _checked_prompts(prompts)
        self.max_new_tokens = checks.integer("max_new_tokens", max_new_tokens, at_least=1)
        self.allowed_tokens = None if allowed_tokens is None else _checked_ids(allowed_tokens)
        self._judge = _Judge(tokenizer, self.prompts, reward)
        ends = () if tokenizer.eos_token_id is None else (tokenizer.eos_token_id,)
        self._greedy = Greedy(self.max_new_tokens, ends, self.allowed_tokens)
        X, numbers = self._judge.encoded(self.prompts), np.arange(len(self.prompts))
        super().__init__(X, numbers, self._judge, batch_size=batch_size, n_jobs=n_jobs)

    def predict(self, network: Evolvable, X: Any) -> Any:
        """Return the network's completion of each of these prompts, as a list of texts."""
        rows, prepared = self._judge.encoded(_checked_prompts(X)), self.prepare(network)
        _check_fits(prepared.skeleton.module, rows, self._greedy)
        return self._judge.decoded(prepared.sums_for_rows(rows))

    def score(self, network: Evolvable, X: Any, y: None = None) -> float:  # type: ignore[override]
        """Return the mean reward of the network's completions of these prompts."""
        prompts = _checked_prompts(X)
        return float(self._judge.rewards(prompts, self.predict(network, prompts)).mean())

    def prepare(self, network: Any) -> Any:
        check_is_network(network)
        if not isinstance(network, TorchNetwork):
            raise InputError(
                f"TextReward needs a TorchNetwork of a language model, not {network!r}."
            )
        if network.skeleton.reading != self._greedy:
            self._greedy(network.skeleton.module)
        _check_fits(network.skeleton.module, self.X, self._greedy)
        return network.fitted_to(self.X[:3], self._greedy)

    def _read_targets(self, y: ArrayLike, rows: int) -> NDArray[Any]:
        return np.asarray(y)

    def _with_output(self, network: Evolvable) -> Evolvable:
        return network

    def targets(self, network: Evolvable) -> Floats:
        """Return each row's number among the prompts, (rows, 1)."""
        return self.y[:, None].astype(float)

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Leave out the tokenizer and the reward, whose changes show in tokens and losses."""
        return {name: x for name, x in settings.items() if name != "loss"}

    def __repr__(self) -> str:
        return f"<TextReward, {self.rows} prompts>"


class _Judge:
    """Turns prompts into tokens, and a `Completer`'s outputs into texts and their losses."""

    def __init__(self, tokenizer: Any, prompts: tuple[str, ...], reward: Reward) -> None:
        self._tokenizer, self._prompts, self._reward = tokenizer, prompts, reward

    def encoded(self, prompts: tuple[str, ...]) -> NDArray[Any]:
        """Return the prompts' tokens, padded on the left, and their attention masks."""
        start = self._tokenizer.bos_token or ()  # A chat template may have put that in already.
        tokens = [
            self._tokenizer.encode(x, add_special_tokens=not x.startswith(start)) for x in prompts
        ]
        if not all(tokens):
            raise InputError(f"Prompt {tokens.index([])} has no tokens. Give it some text.")
        ids, mask = np.zeros((2, len(tokens), max(map(len, tokens))), np.int64)
        for row, own in enumerate(tokens):
            ids[row, -len(own) :], mask[row, -len(own) :] = own, 1
        return as_examples("prompts", {"input_ids": ids, "attention_mask": mask})  # type: ignore[arg-type]

    def decoded(self, outputs: Floats) -> list[str]:
        rows = np.rint(outputs[:, : outputs.shape[1] // 2] * TOKEN_UNIT).astype(int).tolist()
        tokens = [[x for x in row if x != ENDED] for row in rows]
        return list(self._tokenizer.batch_decode(tokens, skip_special_tokens=True))

    def rewards(self, prompts: Iterable[str], completions: list[str]) -> Floats:
        returned = map(self._reward, prompts, completions)
        return np.array([one_number("reward(prompt, completion)", x) for x in returned])

    def __call__(self, numbers: Floats, outputs: Floats) -> Floats:
        prompts = (self._prompts[int(k)] for k in numbers[:, 0])
        return -self.rewards(prompts, self.decoded(outputs))


def _checked_prompts(prompts: Any) -> tuple[str, ...]:
    listed = tuple(prompts) if np.iterable(prompts) and not isinstance(prompts, str) else ()
    if odd := [x for x in listed if not isinstance(x, str)][:1] or ([] if listed else [prompts]):
        raise InputError(
            f"prompts must be a list of one or more texts, but got {odd[0]!r:.80}. Turn a chat's "
            "messages into a text with tokenizer.apply_chat_template(messages, tokenize=False)."
        )
    return tuple(map(str, listed))


def _checked_ids(tokens: Any) -> tuple[int, ...]:
    ids = np.unique(np.hstack([np.empty(0, int), *tokens] if np.iterable(tokens) else [[]]))
    if not len(ids) or ids.dtype.kind not in "iu" or ids[0] < 0:
        raise InputError(
            f"allowed_tokens must list the ids of tokens, as tokenizer.encode gives them, not "
            f"{tokens!r:.80}."
        )
    return tuple(map(int, ids))


def _check_fits(model: Any, rows: NDArray[Any], greedy: Greedy) -> None:
    """Refuse tokens that the model does not have, and more of them than it has positions for."""
    config, ids = model.config.get_text_config(), rows["input_ids"]
    if (largest := max([ids.max(), *(greedy.allowed or ())[-1:]])) >= config.vocab_size:
        raise InputError(
            f"The model has {config.vocab_size:,} tokens, but the prompts or allowed_tokens have "
            f"the id {largest:,}. Use the model's own tokenizer."
        )
    length = ids.shape[1] + greedy.length - 1
    if model.config.is_encoder_decoder:
        length = max(ids.shape[1], greedy.length)
    if length > (most := getattr(config, "max_position_embeddings", None) or length):
        raise InputError(
            f"The longest prompt and its completion take {length:,} positions, but the model has "
            f"{most:,}. Shorten the prompts, or lower max_new_tokens."
        )
