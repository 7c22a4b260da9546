"""A language model's greedy completions, in a form that `vmap` can batch over candidates."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from neuroevo.checks import InputError
from neuroevo.torch.repeats import blocks_in, with_forward

#: Tokens are divided by this, which is exact in float32, so that they do not dwarf their logits.
TOKEN_UNIT = 2.0**16
#: Stands in the place of each token after the end of a completion.
ENDED = -1
_KEPT_SETTINGS = {"bos_token_id", "decoder_start_token_id", "transformers_version", "use_cache"}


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

    def __call__(self, model: nn.Module) -> nn.Module:
        if not (hasattr(model, "generate") and model.can_generate()):
            raise InputError(
                f"A {type(model).__name__} cannot generate text. Load the model with "
                "AutoModelForCausalLM or AutoModelForSeq2SeqLM."
            )
        return Completer(model, self)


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
        ends = model.generation_config.eos_token_id
        self._ends = sorted(
            {*settings.ends, *torch.tensor([] if ends is None else ends).ravel().tolist()}
        )
        self._decoder = [] if self._has_encoder else blocks_in(model)
        # A second token would need the keys and values of the blocks that were skipped.
        self.blocks = self._decoder if settings.length == 1 else []

    def ordinary(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Complete by the model's own `generate`, with none of its settings that change a logit."""
        allowed, inputs = self._settings.allowed, self._aligned(input_ids, attention_mask)
        own = self.model.generation_config.to_diff_dict().keys() - _KEPT_SETTINGS
        found = self.model.generate(
            **inputs,
            **dict.fromkeys(own)
            | {
                "do_sample": False,
                "num_beams": 1,
                "max_new_tokens": self._settings.length,
                "eos_token_id": self._ends or None,
                "pad_token_id": next(iter(self._ends), 0),
                "prefix_allowed_tokens_fn": allowed and (lambda *_: list(allowed)),
                "return_dict_in_generate": True,
                "output_scores": True,
            },
        )
        tokens = found.sequences[:, -len(found.scores) :]
        return self._joined(tokens, torch.stack([x.amax(1) for x in found.scores], 1))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        model, (length, _, allowed) = self.model, vars(self._settings).values()
        choices = allowed and input_ids.new_tensor(allowed)
        inputs, steps, ends = (
            self._aligned(input_ids, attention_mask),
            [],
            input_ids.new_tensor(self._ends),
        )
        if self._has_encoder:
            start = model.generation_config.decoder_start_token_id
            inputs["encoder_outputs"] = model.get_encoder()(**inputs)
            inputs["decoder_input_ids"] = torch.full_like(inputs.pop("input_ids")[:, :1], start)
        with self._last_position_only(choices):
            while True:
                if self._takes_positions and not self._has_encoder:
                    positions = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
                    inputs["position_ids"] = positions[:, -inputs["input_ids"].shape[1] :]
                given = model(**inputs, use_cache=length > 1)
                logit, token = given.logits[:, -1].float().max(1, keepdim=True)
                steps.append((token if choices is None else choices[token], logit))
                tokens, logits = (torch.cat(x, 1) for x in zip(*steps, strict=True))
                if len(steps) == length or _Everywhere.apply(
                    (tokens[..., None] == ends).any((1, 2))
                ):
                    return self._joined(tokens, logits)
                inputs["cache"] = given.cache
                inputs["decoder_input_ids" if self._has_encoder else "input_ids"] = steps[-1][0]
                if not self._has_encoder:
                    inputs["attention_mask"] = functional.pad(
                        inputs["attention_mask"], (0, 1), value=1
                    )

    def _aligned(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Any]:
        """Return the model's inputs. An encoder expects its padding on the right."""
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if not self._has_encoder:
            return inputs
        order = (1 - attention_mask).argsort(dim=1, stable=True)
        return {name: x.gather(1, order) for name, x in inputs.items()}

    @contextmanager
    def _last_position_only(self, choices: Tensor | None) -> Iterator[None]:
        """Spare the last block's MLP and the head the positions and tokens that nothing reads."""
        head, mlp = (
            self.model.get_output_embeddings(),
            getattr((self._decoder or [None])[-1], "mlp", None),
        )
        whole = head.forward

        def shortened(hidden: Tensor) -> Tensor:
            last = hidden[:, -1].contiguous()[:, None]  # A slice would get a product for each row.
            if choices is None:
                return whole(last)
            if type(head) is not nn.Linear or head.bias is not None:
                return whole(last)[..., choices]
            return functional.linear(last, functional.embedding(choices, head.weight))

        with ExitStack() as stack:
            stack.enter_context(with_forward(head, shortened))
            if isinstance(mlp, nn.Module):  # Its one position is then added to all of them.
                stack.enter_context(
                    mlp.register_forward_pre_hook(lambda _, x: (x[0][:, -1:], *x[1:]))
                )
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
