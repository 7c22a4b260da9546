"""The papers' data sets that scikit-learn does not ship. Each is fetched on first use."""

import os
from pathlib import Path

import numpy as np

from neuroevo import Indices, InputError
from neuroevo_experiments._data.dataset import Dataset

HOST = "https://raw.githubusercontent.com/"
_PROBEN1 = "jeffheaton/proben1/1c63a400c5811fdd924510e08ccdba631d118c96/"
# For each file: its folder on the host, and its SHA-256.
FILES = {
    "seeds_dataset.txt": (
        "AdamStelmaszczyk/edami/484c1cc309665256abd75f5a80097611bff12354/",
        "1f3f83c0d8485ae9148061389d19628607e3f5660e3d6f40ec9102fb398bb12f",
    ),
    "cancer1.dt": (
        _PROBEN1 + "cancer/",
        "5b52fa97d1db5af5f4b31563ae19c536abb500f36012623b61ec1ec149d634c9",
    ),
    "ann-train.data": (
        _PROBEN1 + "thyroid/",
        "3da53a156bda36cb0c97e9f4b6b111c9226c54c4aa00230de5604b787c47e3a6",
    ),
    "ann-test.data": (
        _PROBEN1 + "thyroid/",
        "c649ea19416e78c7996cfaaa2a9e281cb597d4b075aaa68c494fc3e4ee3aa30b",
    ),
}


class DataUnavailable(InputError):
    """The error for a data set that could not be downloaded."""


def fetch(name: str) -> Path:
    """Return the file's path in `NEUROEVO_DATA` or the user's cache, and download it if absent."""
    import pooch  # In a notebook without widgets, importing it prints a warning.

    folder = Path(os.environ.get("NEUROEVO_DATA") or pooch.os_cache("neuroevo")).expanduser()
    url, digest = HOST + FILES[name][0] + name, FILES[name][1]
    if (folder / name).is_file() and pooch.file_hash(str(folder / name)) == digest:
        return folder / name
    try:
        return Path(pooch.retrieve(url, digest, name, folder))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
        raise DataUnavailable(
            f"Cannot download {name} ({cause}). Save {url} as {folder / name}, or set "
            "NEUROEVO_DATA to a folder that has it."
        ) from None


def seeds() -> Dataset:
    table = np.loadtxt(fetch("seeds_dataset.txt"))
    names = "area,perimeter,compactness,kernel length,kernel width,asymmetry,groove length"
    y, classes = table[:, -1].astype(int), ("Kama", "Rosa", "Canadian")
    return Dataset(table[:, :-1], y, tuple(names.split(",")), class_names=classes)


def cancer() -> Dataset:
    table = np.loadtxt(fetch("cancer1.dt"), skiprows=7)
    names = (
        "clump thickness,cell size uniformity,cell shape uniformity,marginal adhesion,"
        "epithelial cell size,bare nuclei,bland chromatin,normal nucleoli,mitoses"
    )
    y = table[:, 9:].argmax(axis=1)
    parts, classes = _first(350, len(table)), ("benign", "malignant")
    return Dataset(table[:, :9], y, tuple(names.split(",")), parts=parts, class_names=classes)


def thyroid() -> Dataset:
    train, test = (np.loadtxt(fetch(f"ann-{part}.data")) for part in ("train", "test"))
    table = np.vstack([train, test])
    names = (
        "age,sex,on thyroxine,query on thyroxine,on antithyroid medication,sick,pregnant,"
        "thyroid surgery,I131 treatment,query hypothyroid,query hyperthyroid,lithium,goitre,"
        "tumor,hypopituitary,psych,TSH,T3,TT4,T4U,FTI"
    )
    y = table[:, -1].astype(int)
    parts = _first(len(train), len(table))
    # The files only number the classes. The first has a high TSH and a low FTI, the second a
    # raised TSH alone, and the third is the 92% who are healthy.
    classes = "primary hypothyroid", "compensated hypothyroid", "normal"
    return Dataset(table[:, :-1], y, tuple(names.split(",")), parts=parts, class_names=classes)


def _first(count: int, rows: int) -> tuple[Indices, Indices]:
    return np.arange(count), np.arange(count, rows)
