"""The recipient task of distilgpt2, by evolution, by backpropagation and by LoRA."""

import copy
import math
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from neuroevo import evolve
from neuroevo.torch import TextReward, TorchNetwork
from neuroevo_strategies import LowRankES

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from recipient_task import sentences, shortlist

GPT2 = "distilbert/distilgpt2"
TRAIN = sentences("train")
MATRICES = "h.[34].attn.c_attn.weight"
# Perplexity on these shows what tuning does to other text.
VALIDATION_PROSE = (
    "The river rises in the hills to the north of the town and reaches the sea about forty miles "
    "later. For most of the year it is shallow enough to cross on foot, but in spring the melting "
    "snow can double its width in a single night. The first bridge was built of wood and lasted "
    "only eleven years. The second, made of stone, is still in use, although heavy trucks must "
    "now take the road around the valley. A mill once stood on the eastern bank, and its wheel "
    "can be seen in the local museum.\n\n"
    "A battery stores energy in chemical form and releases it as an electric current. When it is "
    "connected to a circuit, charged particles move from one end of the cell to the other. "
    "Charging drives them back again. Each cycle causes a small amount of damage, which is why an "
    "old phone runs out of power sooner than a new one. Heat makes the problem worse, so "
    "engineers spend a great deal of time on cooling.\n\n"
    "The city council voted on Tuesday to extend the opening hours of the public library. The "
    "change will take effect in September and is expected to cost less than one percent of the "
    "annual budget. Supporters said that many students have no quiet place to study in the "
    "evening. Opponents argued that the roof should be repaired first, and asked for a report on "
    "the state of the building before the end of the year.\n\n"
    "To make a simple soup, cut two onions into small pieces and cook them slowly in butter until "
    "they are soft. Add the potatoes, cover them with stock, and let the pot simmer for half an "
    "hour. Taste it before you add any salt. The soup will keep for three days in the fridge, and "
    "many people think that it is better on the second day than on the first. If it becomes too "
    "thick, stir in a little hot water just before serving."
)
TEST_PROSE = (
    "The island lies about twenty miles off the western coast and can be reached by ferry twice a "
    "week. Fewer than three hundred people live there through the winter, most of them in the "
    "village beside the harbor. Fishing was once the main source of income, but today more "
    "families depend on visitors who come to watch the birds. The lighthouse at the southern tip "
    "was completed after a series of wrecks, and it has run without a keeper for nearly fifty "
    "years.\n\n"
    "Clouds form when warm air rises and cools. As the temperature falls, the water in the air "
    "gathers on tiny grains of dust and turns into drops. These are so light that they can float "
    "for hours. Rain begins only when enough of them have joined together to fall against the "
    "rising wind. In cold weather the same process produces ice, and the shape of each crystal "
    "depends on the conditions that it meets on the way down.\n\n"
    "The railway company announced on Friday that the northern line will be closed for six weeks "
    "this summer. Workers will replace the signals and strengthen the walls of two tunnels. Buses "
    "will run between the affected stations, although passengers have been warned that journeys "
    "may take up to an hour longer. Local businesses have asked why the work could not be done at "
    "night, or delayed until the end of the holiday season.\n\n"
    "The best time to plant a tree is in the autumn, while the ground is still warm. Dig a hole "
    "twice as wide as the roots, but no deeper, and break up the soil at the bottom with a fork. "
    "Hold the trunk straight as you fill the hole, then press the earth down with your heel. A "
    "young tree needs regular watering for its first two summers. After that it should be able to "
    "look after itself, except in a very dry year. Remove any dead branches before the leaves "
    "appear."
)


def with_lora(model, blocks=(3, 4)):
    lora = LoraConfig(
        r=8, target_modules=["c_attn"], layers_to_transform=list(blocks), fan_in_fan_out=True
    )
    return get_peft_model(model, lora).eval()


def evolved(model, tokenizer, seed, budget, only=MATRICES, sigma=0.25, rate=0.54):
    problem = TextReward(
        tokenizer,
        TRAIN,
        lambda prompt, completion: completion == TRAIN[prompt],
        max_new_tokens=1,
        allowed_tokens=shortlist(model, tokenizer),
        batch_size=4,
    )
    search = LowRankES(64, rank=4, sigma=sigma, learning_rate=rate, decay=0.008)
    return evolve(search, TorchNetwork(model, only=only), problem, budget, seed).network.module()


def evolved_lora(model, tokenizer, seed, budget, **options):
    return evolved(with_lora(model), tokenizer, seed, budget, None, **options)


def descended(model, tokenizer, seed, steps, rate, lora=False):
    """By Adam on the answer's cross entropy, in batches of 16, at a rate that falls to 0."""
    if lora:
        model = with_lora(model)
    else:
        model.requires_grad_(False)
        for block in model.transformer.h[3:5]:
            block.attn.c_attn.weight.requires_grad_(True)
    X, y = (torch.tensor(tokenizer(list(x)).input_ids) for x in (TRAIN, TRAIN.values()))
    adam = torch.optim.Adam([x for x in model.parameters() if x.requires_grad], rate)
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, steps)
    for _ in range(steps):
        rows = torch.randperm(len(X))[:16]
        logits = model(X[rows], logits_to_keep=1).logits[:, 0]
        adam.zero_grad()
        torch.nn.functional.cross_entropy(logits, y[rows, 0]).backward()
        adam.step()
        schedule.step()
    return model


METHODS = {
    "untuned": lambda model, tokenizer, seed: model,
    "es-short": partial(evolved, budget=5500, rate=0.7),
    "es-long": partial(evolved, budget=13_500),
    "backprop": partial(descended, steps=30, rate=1e-3),
    "lora-backprop": partial(descended, steps=30, rate=1e-2, lora=True),
    "lora-es": partial(evolved_lora, budget=5500, sigma=1.0, rate=0.6),
}


@torch.no_grad()
def accuracy(model, tokenizer, answers):
    """By the model's own `generate`, over the whole vocabulary."""
    prompts = tokenizer(list(answers), return_tensors="pt")
    ids = model.generate(**prompts, max_new_tokens=1, do_sample=False, pad_token_id=0)
    return np.mean(np.array(tokenizer.batch_decode(ids[:, -1:])) == list(answers.values()))


@torch.no_grad()
def perplexity(model, tokenizer, prose):
    ids = tokenizer(prose, return_tensors="pt").input_ids
    return math.exp(torch.nn.functional.cross_entropy(model(ids).logits[0, :-1], ids[0, 1:]))


def table(methods, seeds, validation):
    """Print a row for each method: medians over the seeds, and each seed's own figures."""
    stock = AutoModelForCausalLM.from_pretrained(GPT2)
    tokenizer = AutoTokenizer.from_pretrained(GPT2)
    answers = sentences("validation" if validation else "test")
    prose = VALIDATION_PROSE if validation else TEST_PROSE
    before = perplexity(stock, tokenizer, prose)
    print("| method | accuracy | CPU seconds | rise in perplexity |\n| --- | --- | --- | --- |")
    for name in methods:
        rows = []
        for seed in seeds:
            torch.manual_seed(seed)
            model, start = copy.deepcopy(stock), time.process_time()
            model = METHODS[name](model, tokenizer, seed)
            seconds = time.process_time() - start
            rise = perplexity(model, tokenizer, prose) / before - 1
            rows.append((accuracy(model, tokenizer, answers), seconds, rise))
        cells = [
            f"{np.median(column):{form}} ({', '.join(format(x, form) for x in column)})"
            for column, form in zip(np.transpose(rows), (".3f", ".0f", ".1%"), strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
