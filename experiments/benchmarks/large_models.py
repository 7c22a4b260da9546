"""Pretrained models on one core: speed, memory, and the recipient task against other methods.

`large_models.py speed memory` runs only those parts, and `--device cuda` moves `speed` to a GPU.
`large_models.py recipient --validation --seeds 1000 --methods es-short` is for trying options.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import large_recipient
import numpy as np
import psutil
import torch
from large_recipient import GPT2, TRAIN, with_lora
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from neuroevo import Classification, evolve
from neuroevo.torch import TextReward, TorchNetwork
from neuroevo_strategies import Layered, LowRankES

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
POPULATION, ROWS = 128, 8
GENERATION = POPULATION + 1  # The centre is scored too.


def speed(device, tokens, rounds=5):
    """Time each case by turns with inference, so that both meet the same machine."""
    model = AutoModelForSequenceClassification.from_pretrained(MINILM).to(device)
    rng, words = np.random.default_rng(0), ["cat", "dog", "bird", "tree", "house", "car", "sun"]
    texts = [" ".join(rng.choice(words, tokens - 2)) for _ in range(POPULATION * ROWS)]
    X = AutoTokenizer.from_pretrained(MINILM)(texts, return_tensors="pt")
    few = {name: x[:64] for name, x in X.items()}
    problem = Classification(few, np.arange(64) % 2, "log_loss", batch_size=ROWS)
    # Each timed span ends by fetching its results, which waits for a GPU. A GPU gets longer spans.
    clock, repeats = (time.process_time, 1) if device == "cpu" else (time.perf_counter, 10)

    @torch.no_grad()
    def inference(size):
        start = clock()
        for k in [*range(0, len(texts), size)] * repeats:
            model(**{name: x[k : k + size].to(device) for name, x in X.items()}).logits.cpu()
        return POPULATION * repeats / (clock() - start)

    def evolution(strategy, only, generations):
        network, ends = TorchNetwork(model, only=only), []
        budget = GENERATION * (1 + generations * repeats) + 1
        evolve(strategy, network, problem, budget, 0, callbacks=[lambda _: ends.append(clock())])
        return POPULATION * (len(ends) - 1) / (ends[-1] - ends[0])

    inference(128)
    size = max((32, 64, 128, 256, 1024), key=inference)
    cases = {
        f"Plain inference, {size} rows at a time": lambda: inference(size),
        "All six blocks": lambda: evolution(LowRankES(POPULATION), "layer.*", 2),
        "The last block": lambda: evolution(LowRankES(POPULATION), "layer.5", 10),
        "Six blocks by turns": lambda: evolution(
            Layered(LowRankES(POPULATION), "by_block", generations=1), "layer.*", 6
        ),
    }
    rates = np.array([[case() for case in cases.values()] for _ in range(rounds)])
    print("| what evolves | candidates a second | against inference |\n| --- | --- | --- |")
    for name, own in zip(cases, rates.T, strict=True):
        print(f"| {name} | {np.median(own):.0f} | {np.median(own / rates[:, 0]):.2f} |")


def evolving(model, tokenizer, only, copy):
    problem = TextReward(tokenizer, list(TRAIN)[:16], lambda x, y: len(y), max_new_tokens=1)
    network = TorchNetwork(model, only=only, copy=copy)
    evolve(LowRankES(POPULATION), network, problem, 3 * GENERATION + 1, 0)


def descending(model, tokenizer, lora):
    model = with_lora(model, range(6)) if lora else model
    X, y = (torch.tensor(tokenizer(list(x)[:ROWS]).input_ids) for x in (TRAIN, TRAIN.values()))
    adam = torch.optim.Adam([x for x in model.parameters() if x.requires_grad])
    for _ in range(3):
        adam.zero_grad()
        logits = model(X, logits_to_keep=1).logits[:, 0]
        torch.nn.functional.cross_entropy(logits, y[:, 0]).backward()
        adam.step()


def extra_megabytes(work, *options):
    """Return the peak above the loaded model, after a call that has read all its weights."""
    torch.set_num_threads(1)
    model = AutoModelForCausalLM.from_pretrained(GPT2)
    tokenizer = AutoTokenizer.from_pretrained(GPT2)
    with torch.no_grad():
        model(**tokenizer(list(TRAIN)[:ROWS], return_tensors="pt"), logits_to_keep=1)
    before = psutil.Process().memory_info().rss
    work(model, tokenizer, *options)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 1e6


def in_a_new_process(*case):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return f"{pool.submit(extra_megabytes, *case).result():,.0f} MB"


def memory():
    print("| what is tuned | `copy=True` | `copy=False` |\n| --- | --- | --- |")
    for name, only in {"Everything": None, "Six blocks": "h.*", "The last block": "h.5"}.items():
        cells = [in_a_new_process(evolving, only, copy) for copy in (True, False)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for name, lora in {"Everything, by Adam": False, "LoRA, by Adam": True}.items():
        print(f"| {name} | | {in_a_new_process(descending, lora)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="memory, speed or recipient; all by default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tokens", type=int, default=9, help="the length of a row in `speed`")
    methods = list(large_recipient.METHODS)
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--seeds", nargs="+", type=int)
    parser.add_argument("--validation", action="store_true", help="leave the test data alone")
    args = parser.parse_args()
    seeds = args.seeds or ([1000, 1001, 1002] if args.validation else [0, 1, 2])
    parts = {
        "memory": memory,  # It goes first, since a new process inherits its parent's peak.
        "speed": lambda: speed(args.device, args.tokens),
        "recipient": lambda: large_recipient.table(args.methods, seeds, args.validation),
    }
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    torch.set_num_threads(1)
    for name, part in parts.items():
        if name in (args.parts or parts):
            part()
            print()
