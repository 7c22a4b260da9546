"""A language model's greedy completions, in a form that `vmap` can batch over candidates."""

import inspect
import itertools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from neuroevo.checks import InputError
from neuroevo.torch.repeats import blocks_in, with_forward

#: Tokens are divided by this, which is exact in float32, so that they do not dwarf their logits.
TOKEN_UNIT = 2.0**16
#: Stands in the place of each token after the end of a completion.
ENDED = -1
# These stay of a model's settings for generation. A forced first token chooses a language.
_KEPT = {"bos_token_id", "decoder_start_token_id", "forced_bos_token_id", "transformers_version"}


@dataclass(frozen=True)
class Greedy:
    """The settings of a completion, and a `Reading` that wraps a model in a `Completer`.

    Attributes:
        length: The most tokens.
        ends: The tokens that end a completion.
        allowed: The tokens to choose from, or None for all.
    """

    length: int
    ends: tuple[int, ...]
    allowed: tuple[int, ...] | None

    def __call__(self, model: nn.Module, /) -> nn.Module:
        if not (hasattr(model, "generate") and model.can_generate()):
            raise InputError(
                f"A {type(model).__name__} cannot generate text. Load the model with "
                "AutoModelForCausalLM or AutoModelForSeq2SeqLM."
            )
        return Completer(model, self)

    def comparable(self, one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        """Return two calls' logits up to the first token in which a row differs.

        Rounding may decide between two tokens, and all that follows is then different.
        """
        differs = one[:, : self.length] != other[:, : self.length]
        is_past = differs.cumsum(1) > differs
        first, second = (x[:, self.length :].masked_fill(is_past, 0) for x in (one, other))
        return first, second


class Completer(nn.Module):  # type: ignore[misc]
    """Gives each prompt's next tokens, in `TOKEN_UNIT`, and then their logits: (rows, 2 x length).

    The prompts are padded on the left. Only trial calls read the logits, to compare `forward` with
    `ordinary`. If those differ for some model, each candidate is scored by `ordinary`.
    """

    def __init__(self, model: nn.Module, settings: Greedy) -> None:
        super().__init__()
        self.model, self._settings = model, settings
        inner = model.get_base_model() if hasattr(model, "get_base_model") else model  # For peft.
        self._takes_positions = "position_ids" in inspect.signature(inner.forward).parameters
        self._has_encoder = bool(model.config.is_encoder_decoder)
        own_ends = model.generation_config.eos_token_id  # It may be one, a list or None.
        self._ends = sorted({*settings.ends, *np.ravel(own_ends).tolist()} - {None})
        self._decoder = [] if self._has_encoder else blocks_in(model)
        # A second token would need the keys and values of the blocks that were skipped.
        self.blocks = self._decoder if settings.length == 1 else []

    def ordinary(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Complete by the model's own `generate`, without padding, which some models would read."""
        lengths = attention_mask.sum(1)
        found = torch.empty(len(lengths), 2 * self._settings.length, device=lengths.device)
        for length in lengths.unique().tolist():
            found[lengths == length] = self._generated(input_ids[lengths == length, -length:])
        return found

    def _generated(self, prompts: Tensor) -> Tensor:
        allowed, steps = self._settings.allowed, itertools.count()
        # This is made first, since small tensors that outlive a step would fragment the heap.
        logits = torch.zeros(len(prompts), self._settings.length, device=prompts.device)

        def note(_: Tensor, scores: Tensor) -> Tensor:
            logits[:, next(steps)] = scores.amax(1)
            return scores

        options: dict[str, Any] = {
            **dict.fromkeys(self.model.generation_config.to_diff_dict().keys() - _KEPT),
            "do_sample": False,
            "num_beams": 1,
            "num_return_sequences": 1,
            "use_cache": True,
            "max_new_tokens": self._settings.length,
            "eos_token_id": self._ends or None,
            "pad_token_id": next(iter(self._ends), 0),
            "prefix_allowed_tokens_fn": allowed and (lambda *_: list(allowed)),
            "logits_processor": [note],
        }
        mask = torch.ones_like(prompts)
        tokens = self.model.generate(input_ids=prompts, attention_mask=mask, **options)
        new = tokens[:, 1 if self._has_encoder else prompts.shape[1] :]
        return self._joined(new, logits[:, : new.shape[1]])

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        length, allowed = self._settings.length, self._settings.allowed
        choices, ends = allowed and input_ids.new_tensor(allowed), input_ids.new_tensor(self._ends)
        new, mask, cache, steps = input_ids, attention_mask, None, []
        if self._has_encoder:
            order = (1 - mask).argsort(dim=1, stable=True)  # It expects its padding on the right.
            new, mask = new.gather(1, order), mask.gather(1, order)
            encoded = self.model.get_encoder()(input_ids=new, attention_mask=mask)
            new = torch.full_like(new[:, :1], self.model.generation_config.decoder_start_token_id)
        with self._last_position_only(choices):
            while True:
                inputs = {"attention_mask": mask, "cache": cache, "use_cache": length > 1}
                if self._has_encoder:
                    inputs |= {"encoder_outputs": encoded, "decoder_input_ids": new}
                else:
                    positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -new.shape[1] :]
                    inputs |= {"position_ids": positions} if self._takes_positions else {}
                    inputs["input_ids"], mask = new, functional.pad(mask, (0, 1), value=1)
                given = self.model(**inputs)
                logit, best = given.logits[:, -1].float().max(1, keepdim=True)
                steps.append((new := best if choices is None else choices[best], logit))
                tokens, logits = (torch.cat(x, 1) for x in zip(*steps, strict=True))
                has_ended = (tokens[..., None] == ends).any((1, 2))
                if len(steps) == length or _Everywhere.apply(has_ended):
                    return self._joined(tokens, logits)
                cache = given.cache

    @contextmanager
    def _last_position_only(self, choices: Tensor | None) -> Iterator[None]:
        """Spare the last block's MLP and the head the positions and tokens that nothing reads."""
        head = self.model.get_output_embeddings()
        mlp: Any = getattr(self._decoder[-1], "mlp", None) if self._decoder else None
        whole_head, whole_mlp = head.forward, mlp and mlp.forward

        def short_head(hidden: Tensor) -> Tensor:
            last = hidden[:, -1].contiguous()[:, None]  # A slice would get a product for each row.
            if choices is None:
                return whole_head(last)
            if type(head) is not nn.Linear or head.bias is not None:
                return whole_head(last)[..., choices]
            return functional.linear(last, functional.embedding(choices, head.weight))

        def short_mlp(hidden: Tensor, *others: Any, **named: Any) -> Any:
            last = whole_mlp(hidden[:, -1:], *others, **named)
            return last.expand_as(hidden).clone() if isinstance(last, Tensor) else last

        with with_forward(head, short_head), with_forward(mlp, short_mlp) if mlp else nullcontext():
            yield

    def _joined(self, tokens: Tensor, logits: Tensor) -> Tensor:
        """Blank what follows an end, and pad to the full length."""
        is_end = (tokens[..., None] == tokens.new_tensor(self._ends)).any(2)
        padding = 0, self._settings.length - tokens.shape[1]
        tokens = functional.pad(
            tokens.masked_fill(is_end.cumsum(1) > 0, ENDED), padding, value=ENDED
        )
        logits = functional.pad(logits.masked_fill(is_end.cumsum(1) > is_end, 0), padding)
        return torch.cat([tokens.float() / TOKEN_UNIT, logits], 1)


class _Everywhere(torch.autograd.Function):  # type: ignore[misc]
    """Says whether all values are true, and under `vmap` whether they are for all candidates."""

    @staticmethod
    def forward(values: Tensor) -> Tensor:
        return values.all()

    @staticmethod
    def setup_context(*_: Any) -> None: ...

    @staticmethod
    def vmap(info: Any, in_dims: Any, values: Tensor) -> tuple[Tensor, None]:
        return values.all(), None
