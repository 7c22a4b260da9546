"""The public tables of the shrink benchmark, as arrays.

They come with scikit-learn and with Debian's r-cran-mlbench, r-cran-kernlab and weka. Nearly all
are from the UCI Machine Learning Repository. No default of `shrink` was chosen on REPORTED.
"""

import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rdata
from scipy.io import arff
from sklearn import datasets

MOST_ROWS = 3000
# A name, then where it comes from, its target, and any columns to leave out.
TUNING = {
    "iris": ("sklearn", "target"),
    "breast_cancer": ("sklearn", "target"),
    "Sonar": ("mlbench", "Class"),
    "Glass": ("mlbench", "Type"),
    "PimaIndiansDiabetes": ("mlbench", "diabetes"),
    "HouseVotes84": ("mlbench", "Class"),
    "Satellite": ("mlbench", "classes"),
    "Soybean": ("mlbench", "Class"),
    "LetterRecognition": ("mlbench", "lettr"),
    "spam": ("kernlab", "type"),
    "diabetes": ("sklearn", "target"),
    "Servo": ("mlbench", "Class"),
    "BostonHousing": ("mlbench", "medv", "b"),
}
REPORTED = {
    "wine": ("sklearn", "target"),
    "digits": ("sklearn", "target"),
    "Ionosphere": ("mlbench", "Class"),
    "Vehicle": ("mlbench", "Class"),
    "Vowel": ("mlbench", "Class", "V1"),
    "DNA": ("mlbench", "Class"),
    "Zoo": ("mlbench", "type"),
    "musk": ("kernlab", "Class"),
    "promotergene": ("kernlab", "Class"),
    "segment-challenge": ("weka", "class"),
    "credit-g": ("weka", "class"),
    "Ozone": ("mlbench", "V4", "V2", "V3"),
    "cpu": ("weka", "class"),
}
NUMERIC_TARGETS = ("diabetes", "Servo", "BostonHousing", "Ozone", "cpu")


def _frame(name, source, root):
    if source == "sklearn":
        return getattr(datasets, f"load_{name}")(as_frame=True).frame
    if source == "weka":
        return pd.DataFrame(arff.loadarff(root / f"usr/share/doc/weka/examples/{name}.arff")[0])
    with warnings.catch_warnings(action="ignore"):
        return rdata.read_rda(root / f"usr/lib/R/site-library/{source}/data/{name}.rda")[name]


@functools.cache
def table(name, root):
    """X, with NaN for missing numbers, y, and whether y holds classes.

    Any other name is a CSV file of numbers that ends in a regression target.
    """
    if name not in TUNING | REPORTED:
        numbers = pd.read_csv(name, sep=None, engine="python").to_numpy(float)
        return numbers[:, :-1], numbers[:, -1], False
    source, target, *unused = (TUNING | REPORTED)[name]
    frame = _frame(name, source, Path(root)).rename(columns=str).drop(columns=unused)
    frame = frame.dropna(subset=target)
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0)
    y = frame.pop(target)
    pairs = [
        column for column in frame.select_dtypes(exclude="number") if frame[column].nunique() < 3
    ]
    frame = pd.get_dummies(frame, columns=pairs, drop_first=True)
    X = pd.get_dummies(frame).to_numpy(float, na_value=np.nan)
    if name in NUMERIC_TARGETS:
        return X, y.to_numpy(float), False
    return X, pd.factorize(y, sort=True)[0], True
