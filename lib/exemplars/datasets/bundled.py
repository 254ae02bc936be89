"""The pictures and messages that ship with the project."""

import csv

import numpy as np
import pandas as pd

from exemplars.paths import bundled
from exemplars.readers import Dataset
from exemplars.support.splits import split


def cats_dogs(seed: int) -> Dataset:
    """2,400 cats and dogs of CIFAR-10: 1,800 to train on and 600 to test."""
    with np.load(bundled("data/cats-dogs.npz")) as file:
        items, labels = file["images"], file["labels"].astype(int)
        origins = np.array([f"CIFAR-10 #{row}" for row in file["cifar_index"]])
    return Dataset(
        "cats-dogs", "image", items, labels, ("cat", "dog"), origins, *split(labels, seed), l2=1e-3, shuffled=True
    )


def sms(seed: int) -> Dataset:
    """The SMS Spam Collection without its repeats, which would leak from the training rows into the test rows."""
    table = pd.read_csv(
        bundled("data/sms.tsv"), sep="\t", quoting=csv.QUOTE_NONE, names=["label", "text"], keep_default_na=False
    )
    table = table.drop_duplicates("text")
    items, labels = table["text"].to_numpy(object), (table["label"] == "spam").to_numpy(int)
    origins = np.array([f"line {row + 1}" for row in table.index])
    return Dataset("sms", "text", items, labels, ("ham", "spam"), origins, *split(labels, seed), l2=1e-3, shuffled=True)


def french_messages() -> np.ndarray:
    """Everyday French messages, model-written for this project."""
    return np.array(bundled("data/french.txt").read_text(encoding="utf-8").splitlines(), dtype=object)
