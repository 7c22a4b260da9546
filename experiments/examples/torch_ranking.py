"""Tune a pretrained encoder for a search's average precision, which has no gradient."""

import matplotlib.pyplot as plt
import torch
from sklearn.metrics import PrecisionRecallDisplay, average_precision_score
from transformers import AutoModel, AutoTokenizer

from neuroevo import Regression, evolve
from neuroevo.torch import TorchNetwork

NAME, QUERY = "sentence-transformers/all-MiniLM-L6-v2", "A customer's complaint"
TEMPLATES = "The {1} was {0}.", "What {0} {1}!", "We had {0} {1}.", "Such {0} {1} here."
TRAIN = {
    "things": "soup bread pasta steak music service parking lighting",
    "bad": "awful terrible poor nasty dreadful disappointing lousy bad",
    "good": "great lovely superb excellent wonderful perfect nice good",
}
TEST = {
    "things": "pizza curry cheese furniture heating artwork",
    "bad": "horrible appalling mediocre unpleasant miserable inferior",
    "good": "fantastic delightful splendid amazing outstanding pleasant",
}


class Search(torch.nn.Module):
    """Give the cosine between each text's embedding and the untuned model's of the query."""

    def __init__(self, encoder, query):
        super().__init__()
        self.encoder = encoder
        self.register_buffer("query", encoder(**query).last_hidden_state.mean(1).detach())

    def forward(self, input_ids, attention_mask):
        states = self.encoder(input_ids, attention_mask).last_hidden_state
        pooled = (states * attention_mask[..., None]).sum(1)
        return torch.cosine_similarity(pooled, self.query)[:, None]


def reviews(words, tokenizer):
    """Return the tokens of all reviews, and whether each is a complaint."""
    found = {
        template.format(adjective, noun): mood == "bad"
        for template in TEMPLATES
        for mood in ("bad", "good")
        for adjective in words[mood].split()
        for noun in words["things"].split()
    }
    X = tokenizer(list(found), padding=True, return_token_type_ids=False, return_tensors="pt")
    return X, torch.tensor(list(found.values())).float()


def missed_precision(wanted, cosines):
    return 1 - average_precision_score(wanted, cosines) if wanted.any() else 0


def rankings(seed, budget=1500):
    """Return which test reviews are wanted, and their cosines before and after tuning."""
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    search = Search(AutoModel.from_pretrained(NAME), tokenizer(QUERY, return_tensors="pt"))
    problem = Regression(*reviews(TRAIN, tokenizer), missed_precision, batch_size=16)
    result = evolve("low-rank-es", TorchNetwork(search, only="layer.5"), problem, budget, seed)
    X, wanted = reviews(TEST, tokenizer)
    with torch.no_grad():
        return wanted, {"Pretrained": search(**X), "Tuned": result.network.module()(**X)}


if __name__ == "__main__":
    wanted, cosines = rankings(seed=0)
    _, ax = plt.subplots(figsize=(6.4, 3.2), layout="constrained")
    for name, values in cosines.items():
        print(f"average precision {average_precision_score(wanted, values):.3f}  {name}")
        PrecisionRecallDisplay.from_predictions(wanted, values, name=name, ax=ax)
    ax.set(title=f'"{QUERY}", among unseen words', xlabel="Recall", ylabel="Precision")
    ax.set_aspect("auto")
    plt.savefig("torch_ranking.png")
