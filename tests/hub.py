"""Hugging Face models: tiny ones with random weights, and pretrained ones where there is a hub."""

import numpy as np
import pytest
import torch
import transformers as hf
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, models, pre_tokenizers

WORDS = ["<pad>", "<end>", *"abcdefghijklmnopqrstuv"]
ROWS = 12
LABELS = np.arange(ROWS) % 3
_RNG = np.random.default_rng(0)
TEXTS = [" ".join(_RNG.choice(WORDS[2:], 2 + k % 4)) for k in range(ROWS)]

_TOKENS = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
_SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
_SHARED = {**_TOKENS, **_SIZES, "num_labels": 3, "initializer_range": 0.3}
_CONFIGS = {
    "bert": lambda: hf.BertConfig(**_SHARED, intermediate_size=24, max_position_embeddings=16),
    "gpt2": lambda: hf.GPT2Config(**_SHARED, n_positions=16),
    "llama": lambda: hf.LlamaConfig(**_SHARED, intermediate_size=24, num_key_value_heads=1),
    "t5": lambda: hf.T5Config(
        **_TOKENS, d_model=16, d_kv=8, d_ff=24, num_layers=2, num_heads=2, decoder_start_token_id=0
    ),
}


def tokenizer():
    """One token for each letter."""
    words = Tokenizer(models.WordLevel({x: k for k, x in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<end>")


def tokens(texts=TEXTS):
    return tokenizer()(texts, padding=True, return_tensors="pt")


def _made(auto, kind, task):
    name, _, form = kind.partition(" ")
    torch.manual_seed(0)
    model = auto.from_config(_CONFIGS[name]()).eval()
    if form == "lora":
        layers = {"bert": "query", "gpt2": "c_attn", "llama": "v_proj"}[name]
        lora = LoraConfig(task, r=3, target_modules=[layers], fan_in_fan_out=name == "gpt2")
        return get_peft_model(model, lora).eval()
    return model.bfloat16() if form == "bf16" else model


def classifier(kind="bert"):
    """A kind is an architecture, and perhaps "lora" or "bf16", as in "gpt2 lora"."""
    return _made(hf.AutoModelForSequenceClassification, kind, "SEQ_CLS")


def writer(kind="gpt2"):
    auto = hf.AutoModelForSeq2SeqLM if kind == "t5" else hf.AutoModelForCausalLM
    return _made(auto, kind, "CAUSAL_LM")


def cross_entropy(model, X=None, y=LABELS):
    """By plain PyTorch."""
    inputs = {name: x.to(model.device) for name, x in (X or tokens()).items()}
    logits = model(**inputs).logits.detach().cpu().double()
    return torch.nn.functional.cross_entropy(logits, torch.as_tensor(y)).item()


def completions(model, words, prompts, length, **options):
    """By the model's own `generate`, one prompt at a time, so without any padding."""
    texts = []
    for prompt in prompts:
        inputs = words(prompt, return_tensors="pt").to(model.device)
        ids = model.generate(**inputs, do_sample=False, max_new_tokens=length, **options)[0]
        new = ids if model.config.is_encoder_decoder else ids[inputs["input_ids"].shape[1] :]
        texts.append(words.decode(new, skip_special_tokens=True))
    return texts


def pretrained(auto, name, **options):
    """The model and its tokenizer. The test skips if they cannot be downloaded."""
    try:
        return auto.from_pretrained(name, **options), hf.AutoTokenizer.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} could not be loaded from a model hub: {str(error)[:200]}")
