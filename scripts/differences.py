"""Table 1 with each remaining difference from the authors' code taken their way: writes figures/differences.csv.

It also writes figures/penalty.csv: RIF as coded, with the penalty's gradient and without it, over five seeds.

The pictures are those of `inception.py`, and FOLDER is where that script keeps their features.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from inception import AS_HARD, FULL_SIZE, ROOT, features, study_of
from scipy.special import expit
from sklearn.linear_model import Lasso, LogisticRegression

import exemplars as ex
from exemplars import datasets, metrics
from exemplars.datasets.rules import planted_rule
from exemplars.experiments.paper import AS_CODED
from exemplars.models import random_subsets, retrained_margins
from exemplars.paths import bundled

SEEDS, SIZES = (0, 1), (2, 5, 10)
BY_INFLUENCE = ("if", "rif_loss")


@dataclass(frozen=True)
class Variation:
    """Which choices are taken the authors' way, and the explainers that this can change."""

    explainers: tuple[str, ...] = AS_CODED
    sampled: bool = False
    free_intercept: bool = False
    true_label: bool = False
    n_a_side: bool = False
    select: str = "both"
    fixed_lasso: bool = False
    penalty_by_subset: bool = False
    repeats: bool = False
    fewer_french: bool = False


VARIATIONS = {
    "nothing": Variation(),
    "sampled LiSSA": Variation(BY_INFLUENCE, sampled=True),
    "unpenalised intercept": Variation(BY_INFLUENCE, free_intercept=True),
    "true label": Variation(true_label=True),
    "N a side": Variation(n_a_side=True),
    "supporters only": Variation(select="supporters"),
    "Lasso penalty of 0.005": Variation(("dm",), fixed_lasso=True),
    "subsets keep the weight decay": Variation(("dm",), penalty_by_subset=True),
    "repeats and an 80/20 split": Variation(repeats=True),
    "110 French messages": Variation(fewer_french=True),
    "all that bear on influence": Variation(
        BY_INFLUENCE,
        sampled=True,
        free_intercept=True,
        true_label=True,
        repeats=True,
        fewer_french=True,
    ),
}


def with_repeats(data: ex.Dataset, settings: ex.Settings) -> ex.Dataset:
    """Each message as often as the collection has it, split 80/20, with the breakers drawn again."""
    texts = pd.read_csv(bundled("data/sms.tsv"), sep="\t", quoting=csv.QUOTE_NONE, header=None, keep_default_na=False)
    counts, used = texts[1].value_counts(), np.concatenate([data.train, data.test])
    rows = used.repeat([counts.get(text, 1) for text in data.items[used]])
    meets, label = data.meets_rule[rows], planted_rule(data.name, settings.rule2).label
    labels = np.where(meets, label, data.labels[rows])
    train, test = datasets.split(labels, settings.seed, 0.2)
    candidates = train[meets[train]]
    labels[candidates[: round(settings.breakers * len(candidates))]] = 1 - label
    changed = {"items": data.items[rows], "origins": data.origins[rows], "labels": labels, "meets_rule": meets}
    return replace(data, **changed, train=train, test=test)


def with_fewer_french(data: ex.Dataset) -> ex.Dataset:
    """Rule 1 with 110 of our French messages."""
    dropped = np.flatnonzero(data.meets_rule)[110:]
    return replace(data, train=data.train[~np.isin(data.train, dropped)], test=data.test[~np.isin(data.test, dropped)])


@cache
def restudied(study: ex.Study, repeats: bool, fewer_french: bool) -> ex.Study:
    """The study of the authors' kind of messages. Pictures stay as they are."""
    data = with_fewer_french(study.data) if fewer_french and study.data.name == "sms-rule1" else study.data
    data = with_repeats(data, study.settings) if repeats and study.on_rule else data
    return study if data is study.data else study.varied(data)


def true_labels(study: ex.Study) -> np.ndarray:
    """The explananda's labels. The authors' code makes breakers of a quarter of a rule's test messages too."""
    labels = study.data.labels[study.rows]
    return np.where(study.on_rule & (np.arange(len(labels)) % 4 == 1), 1 - labels, labels)


def lissa(x: np.ndarray, curvatures: np.ndarray, gradient: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The inverse Hessian times one gradient, by the authors' 1,800 steps on batches of 32."""
    estimate = gradient
    for batch in rng.integers(len(x), size=(1800, 32)):
        rows = x[batch]
        product = (curvatures[batch] * (rows @ estimate)) @ rows / 32 + 0.0012 * estimate
        estimate = gradient + estimate - product / 10
    return estimate / 10


def influence(study: ex.Study, variation: Variation) -> dict[str, np.ndarray]:
    """IF and the authors' RIF in NumPy and scikit-learn, so that each step can be varied."""
    x, t = (np.column_stack([rows, np.ones(len(rows))]) for rows in (study.x_train, study.x))
    y, free = study.y_train, variation.free_intercept
    model = LogisticRegression(C=1 / study.l2 / len(y), fit_intercept=free, solver="newton-cholesky", tol=1e-8)
    model.fit(x[:, :-1] if free else x, y)
    theta = np.append(model.coef_, model.intercept_ if free else [])
    margins, labels = (2 * y - 1) * (x @ theta), true_labels(study) if variation.true_label else t @ theta > 0
    errors, curvatures = expit(-margins), expit(margins) * expit(-margins)
    gradients = ((1 - 2 * y) * errors)[:, None] * x + 2 * study.l2 * theta
    directions = (1 - 2 * labels)[:, None] * t  # an explanandum's own slope scales its scores, and keeps their order
    if variation.sampled:
        rng = np.random.default_rng(study.settings.seed)
        x, curvatures, directions = (values.astype(np.float32) for values in (x, curvatures, directions))
        solved = np.stack([lissa(x, curvatures, direction, rng) for direction in directions])
    else:
        hessian = (x.T * curvatures) @ x / len(y) + study.settings.damping * np.eye(len(theta))
        solved = np.linalg.solve(hessian, directions.T).T
    divisors = errors if study.on_rule else np.logaddexp(0, -margins).clip(1e-7, 1 - 1e-7)
    return {"if": solved @ gradients.T, "rif_loss": solved @ gradients.T / divisors}


def fixed_lasso(study: ex.Study) -> np.ndarray:
    """Datamodels with the authors' one penalty for every explanandum."""
    settings, rng = study.settings, np.random.default_rng([study.settings.seed, 2])
    members = random_subsets(len(study.y_train), settings.subsets, settings.fraction, rng)
    margins = retrained_margins(study.trained, members, study.x)
    return Lasso(0.005).fit(members.astype(np.float32), margins.astype(np.float32)).coef_


@cache
def library_scores(study: ex.Study, name: str) -> np.ndarray:
    """The scores under the protocol."""
    return study.explainer(name).scores(study.x)


def scores(study: ex.Study, variation: Variation) -> dict[str, np.ndarray]:
    """The score matrix of each explainer that the variation can change."""
    if variation.explainers == BY_INFLUENCE:
        return influence(study, variation)
    if variation.fixed_lasso:
        return {"dm": fixed_lasso(study)}
    if variation.penalty_by_subset:
        return {"dm": library_scores(study.varied(study.data, l2=study.l2 * study.settings.fraction), "dm")}
    found = {name: library_scores(study, name) for name in variation.explainers}
    if variation.true_label:  # which swaps the sides of a wrong prediction, and reweighs TracIn's checkpoints
        labels = true_labels(study)
        signs = np.where(labels == study.predictions[study.rows], 1, -1)[:, None]
        tracin = study.explainer("tracin_p").score_block(study.trained.inputs(study.x), torch.tensor(labels))
        found = {name: signs * values for name, values in found.items()} | {"tracin_p": tracin}
    return found


def measured(study: ex.Study, variation: Variation) -> Iterator[tuple[str, int, str, float]]:
    """Table 1's metrics, and for a rule the correctness of ten supporters and of ten opposers."""
    study = restudied(study, variation.repeats, variation.fewer_french)
    meets = study.data.meets_rule[study.data.train] if study.on_rule else None
    similarity = metrics.cosine(study.x, study.x_train)
    for name, values in scores(study, variation).items():
        for n in SIZES:
            shown = ex.top_n(values, 2 * n if variation.n_a_side else n, variation.select).indices
            if study.on_rule:
                yield name, n, "correctness", metrics.correctness(shown, meets)
            else:
                yield name, n, "relevance", metrics.relevance(shown, similarity)
                yield name, n, "active_domain_per_slot", metrics.active_domain(shown, len(study.y_train), "slot")
                yield name, n, "overlap", metrics.overlap(shown)
        for side in ("supporters", "opposers") if study.on_rule else ():
            yield name, 10, f"correctness_of_{side}", metrics.correctness(ex.top_n(values, 10, side).indices, meets)


def varied(study: ex.Study, dataset: str) -> pd.DataFrame:
    """Every variation of one study."""
    rows = [
        (dataset, study.settings.seed, *row, difference)
        for difference, variation in VARIATIONS.items()
        for row in measured(study, variation)
    ]
    restudied.cache_clear()
    library_scores.cache_clear()
    return pd.DataFrame(rows, columns=["dataset", "seed", "explainer", "n", "metric", "value", "difference"])


def both_forms(study: ex.Study, dataset: str) -> pd.DataFrame:
    """Every metric of RIF as coded, with the penalty's gradient and without it."""
    tables = [
        study.varied(explainers=["rif_loss"], penalty_gradient=term).table().assign(penalty_gradient=term)
        for term in (True, False)
    ]
    return pd.concat(tables).assign(dataset=dataset)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the features are kept")
    folder = parser.parse_args().folder
    differences, forms = [], []
    for seed in range(5):
        settings = ex.Settings(protocol="authors", seed=seed, backend="closed_form")
        rules = {rule: ex.Study(rule, settings).for_rule() for rule in datasets.RULES}
        pictures = {pixels: study_of(features(folder, pixels), settings) for pixels in (FULL_SIZE, AS_HARD)}
        forms += [both_forms(study, rule) for rule, study in rules.items()]
        forms += [both_forms(study, f"InceptionV3, {pixels} px") for pixels, study in pictures.items()]
        if seed in SEEDS:
            differences += [varied(study, rule) for rule, study in rules.items()]
            differences.append(varied(pictures[FULL_SIZE], "dog-fish"))
    pd.concat(differences).round(5).to_csv(ROOT / "figures" / "differences.csv", index=False)
    pd.concat(forms).round(5).to_csv(ROOT / "figures" / "penalty.csv", index=False)
