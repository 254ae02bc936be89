"""Our text anchors beside anchor-exp's, on 25 SMS messages predicted spam and 25 predicted ham.

    pip install --no-deps anchor-exp==0.0.2.0 lime==0.2.0.1
    python benchmarks/text_anchors.py

The model is a logistic regression on word counts. Both explainers get the same perturbation: each distinct word
outside the anchor becomes UNK with probability one half. anchor-exp masks positions, so it is shown each distinct
word once, and this file puts the repeats back. Each anchor is judged on 20,000 perturbations made in this file.
"""

import argparse
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from anchor.anchor_text import AnchorText
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from exemplars.anchors import TextAnchorExplainer
from exemplars.anchors.words import WORD
from exemplars.datasets import load

THRESHOLD = 0.95
FRESH_SAMPLES = 20_000


class Counted:
    """A model, with a count of its work."""

    def __init__(self, model: Pipeline) -> None:
        self.model, self.calls, self.texts = model, 0, 0

    def __call__(self, texts: list[str]) -> np.ndarray:
        self.calls, self.texts = self.calls + 1, self.texts + len(texts)
        return self.model.predict(texts)


def masked(words: list[str], kept: set[str]) -> str:
    return " ".join(word if word in kept else "UNK" for word in words)


def ours(model: Counted, words: list[str], train: list[str], seed: int) -> tuple[tuple[str, ...], bool]:
    anchor = TextAnchorExplainer(model, train, replacement="UNK", seed=seed).explain(" ".join(words), THRESHOLD)
    return anchor.words, anchor.certified


def peer(model: Counted, words: list[str], train: list[str], seed: int) -> tuple[tuple[str, ...], bool]:
    explainer = AnchorText(lambda text: [SimpleNamespace(text=w, idx=i) for i, w in enumerate(text.split())], [0, 1])
    anchor = explainer.explain_instance(
        " ".join(dict.fromkeys(words)), lambda texts: model([masked(words, set(t.split())) for t in texts]), THRESHOLD
    )
    return tuple(anchor.names()), anchor.precision() >= THRESHOLD


def fresh_precision(model: Pipeline, words: list[str], held: tuple[str, ...], rng: np.random.Generator) -> float:
    """The model is linear in the counts, so a perturbation's score is a sum over its words."""
    distinct = list(dict.fromkeys(words))
    base = model.decision_function([masked(words, set())])
    gains = model.decision_function([masked(words, {word}) for word in distinct]) - base
    kept = (rng.random((FRESH_SAMPLES, len(distinct))) < 0.5) | np.isin(distinct, held)
    return float(np.mean((base + kept @ gains > 0) == model.predict([" ".join(words)])[0]))


def measure(first: int, count: int, seed: int) -> pd.DataFrame:
    """One line for each explainer and message."""
    data = load("sms", seed)
    train, test = list(data.items[data.train]), data.items[data.test]
    model = make_pipeline(CountVectorizer(token_pattern=r"\w+|[^\w\s]"), LogisticRegression(max_iter=1000))
    predictions = model.fit(train, data.labels[data.train]).predict(test)
    np.random.seed(seed)  # anchor-exp draws from NumPy's global generator.
    rng, lines = np.random.default_rng(seed), []
    for row in np.concatenate([np.flatnonzero(predictions == label)[first : first + count] for label in (1, 0)]):
        words = WORD.findall(test[row])
        for name, explain in (("exemplars", ours), ("anchor-exp", peer)):
            counted, start = Counted(model), time.process_time()
            held, accepted = explain(counted, words, train, seed)
            lines.append(
                {"explainer": name, "row": row, "prediction": predictions[row], "accepted": accepted}
                | {"words": len(held), "model_calls": counted.calls, "texts_predicted": counted.texts}
                | {"seconds": time.process_time() - start, "fresh_precision": fresh_precision(model, words, held, rng)}
            )
    return pd.DataFrame(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="how many messages of each class to skip")
    parser.add_argument("--each", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "text_anchors.csv")
    arguments = parser.parse_args()
    lines = measure(arguments.first, arguments.each, arguments.seed)
    lines.to_csv(arguments.out, index=False, float_format="%.6g")
    lines["accepted, under the threshold"] = lines["accepted"] & (lines["fresh_precision"] < THRESHOLD)
    for groups in (["explainer"], ["prediction", "explainer"]):
        print(lines.drop(columns="row").groupby(groups).mean().T.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
