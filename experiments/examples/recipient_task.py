"""The recipient task: continue "Then Emily and Alan ate. Emily sold money to" with " Alan".

Each word is one token of GPT-2. The three splits share their verbs and objects, and no names.
Guessing between a prompt's two names scores 0.5.
"""

import random

import torch

_TRAIN_NAMES = """
    Aaron Adam Albert Alex Alice Amanda Andrew Andy Angela Anna Anne Barbara Barry Betty Billy
    Brad Brandon Brian Bruce Bryan Carol Catherine Charles Charlie Chris Colin Dan Daniel Danny
    Dave David Dennis Diana Diane Donna Doug Dylan Edward Elizabeth Ellen Emily Emma Eric Erin
    Ethan Evan Frank Fred George Gordon Hannah Harry Helen Henry Jacob Jake Jamie Jeff Jennifer
    Jerry Jessica Jill Jim Jimmy Joan Joe Jonathan Julia Julian Julie Katie Kevin Larry Laura
    Lauren Linda Lisa Louis Luke Marcus Maria Marie Mark Martin Mary Matt Matthew Megan Michael
    Mike Molly Nathan Nick Nicole Oliver Oscar Patrick Philip Rachel Richard Roger Ron Sally
    Sara Sarah Scott Sharon Simon Sophie Stephen Steve Susan Tim Todd Tom Tony Tyler Vincent
    Walter Wendy
"""
_VALIDATION_NAMES = """
    Alan Amy Ann Ben Beth Bill Bob Carlos Christine Eddie Eva Howard Isaac Jack Jane Jenny Jesse
    Josh Justin Karen Kelly Ken Kyle Neil Noah Ralph Rebecca Rick Robert Ted
"""
_TEST_NAMES = """
    Anthony Arthur Carl Caroline Claire Gary Greg Harold Ian James Janet Jason Joel Joseph Lucy
    Margaret Martha Michelle Nancy Paul Peter Robin Roy Ruth Ryan Sam Samuel Thomas Victor
    William
"""
_ACTIVITIES = "ate met talked left arrived danced argued walked laughed waited worked played"
_TRANSFERS = "sold gave sent handed passed offered brought lent showed threw"
_OBJECTS = "money food books flowers water bread coffee tickets letters keys gifts milk"
_SPLITS = {  # Names, sentences and seed.
    "train": (_TRAIN_NAMES, 512, 1000),
    "validation": (_VALIDATION_NAMES, 300, 1001),
    "test": (_TEST_NAMES, 300, 1002),
}


def sentences(split):
    """Return a dict from each of a split's prompts to its answer, the same at every call."""
    names, size, seed = _SPLITS[split]
    rng, answers = random.Random(seed), {}
    while len(answers) < size:
        first, second = rng.sample(names.split(), 2)
        giver, recipient = rng.sample([first, second], 2)
        did, gave, thing = (rng.choice(x.split()) for x in (_ACTIVITIES, _TRANSFERS, _OBJECTS))
        answers[f"Then {first} and {second} {did}. {giver} {gave} {thing} to"] = f" {recipient}"
    return answers


def shortlist(model, tokenizer):
    """Return the ids of the training names, and of the model's 100 likeliest other answers."""
    names = tokenizer.encode(" " + " ".join(_TRAIN_NAMES.split()))
    prompts = tokenizer(list(sentences("train"))[:32], return_tensors="pt")
    with torch.no_grad():
        chances = model(**prompts, logits_to_keep=1).logits[:, 0].softmax(1).mean(0)
    chances[names] = 1
    return chances.topk(len(names) + 100).indices.tolist()
