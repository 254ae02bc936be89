"""The pictures and messages that ship with the project."""

import csv

import numpy as np
import pandas as pd

from exemplars.datasets.dataset import Dataset
from exemplars.paths import bundled
from exemplars.support.splits import split


def cats_dogs(seed: int) -> Dataset:
    """2,400 cats and dogs of CIFAR-10: 1,800 to train on and 600 to test."""
    with np.load(bundled("data/cats-dogs.npz")) as file:
        images = file["images"]
        labels = file["labels"].astype(int)
        origins = np.array([f"CIFAR-10 #{row}" for row in file["cifar_index"]])
    train, test = split(labels, seed)
    return Dataset("cats-dogs", "image", images, labels, ("cat", "dog"), origins, train, test, l2=1e-3, shuffled=True)


def sms(seed: int) -> Dataset:
    """The SMS Spam Collection without its repeats, which would leak from the training rows into the test rows."""
    table = pd.read_csv(
        bundled("data/sms.tsv"), sep="\t", quoting=csv.QUOTE_NONE, names=["label", "text"], keep_default_na=False
    )
    table = table.drop_duplicates("text")
    texts = table["text"].to_numpy(object)
    labels = (table["label"] == "spam").to_numpy(int)
    origins = np.array([f"line {row + 1}" for row in table.index])
    train, test = split(labels, seed)
    return Dataset("sms", "text", texts, labels, ("ham", "spam"), origins, train, test, l2=1e-3, shuffled=True)


def french_messages() -> np.ndarray:
    """Everyday French messages, model-written for this project."""
    lines = bundled("data/french.txt").read_text(encoding="utf-8").splitlines()
    return np.array(lines, dtype=object)
