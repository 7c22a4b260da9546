"""Teach distilgpt2 who receives a thing, from a reward of 0 or 1."""

import matplotlib.pyplot as plt
from recipient_task import sentences, shortlist
from transformers import AutoModelForCausalLM, AutoTokenizer

from neuroevo import evolve
from neuroevo.torch import TextReward, TorchNetwork
from neuroevo_strategies import LowRankES

NAME = "distilbert/distilgpt2"
TRAIN, UNSEEN = list(sentences("train"))[:128], list(sentences("test"))[:100]
ANSWERS = sentences("train") | sentences("test")


def reward(prompt, completion):
    return completion == ANSWERS[prompt]


def tuned(seed, budget=1400):
    """Return the reward in each generation, and the accuracy on unseen names before and after."""
    model = AutoModelForCausalLM.from_pretrained(NAME)
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    allowed = shortlist(model, tokenizer)  # Scoring all 50,257 tokens would be slower.
    problem = TextReward(
        tokenizer, TRAIN, reward, max_new_tokens=1, allowed_tokens=allowed, batch_size=4
    )
    network = TorchNetwork(model, only="h.4.attn.c_attn.weight")
    search = LowRankES(rank=4, sigma=0.3, learning_rate=1.5)
    result = evolve(search, network, problem, budget, seed)

    test = TextReward(tokenizer, UNSEEN, reward, max_new_tokens=1)
    return result.history, [test.score(x, UNSEEN) for x in (network, result.network)]


if __name__ == "__main__":
    history, (before, after) = tuned(seed=0)
    print(f"accuracy on unseen names {before:.2f} before, {after:.2f} after")
    _, (left, right) = plt.subplots(
        1, 2, figsize=(6.4, 2.8), sharey=True, width_ratios=(2, 1), layout="constrained"
    )
    left.plot(history["evaluations"], -history["loss"], ".")
    left.set(title="Training prompts", xlabel="Candidates", ylabel="Mean reward")
    right.bar_label(right.bar(["Pretrained", "Tuned"], [before, after]), fmt="%.2f")
    right.set(title="Unseen names")
    plt.savefig("torch_reward.png")
