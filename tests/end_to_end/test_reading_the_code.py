"""What a reader finds who opens the library: each `??` shows what the text promises, and the core stands alone."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from IPython.core.oinspect import Inspector

import exemplars as ex

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/*.md", "notebooks/*.ipynb", "notebooks/*.md", "assignments/*.ipynb", "lib/**/*.py"]

# For each name that a reader is told to inspect, what its code must hold. Its docstrings and comments do not count.
PROMISES = {
    "Influence": ["self.curvature.products(x, predicted)", "*= self.errors", "*= self._explanandum_errors("],
    "RelativeInfluence": ["/= self.divisors", "self.curvature.self_products().sqrt()"],
    "TracIn": ["self.products(self, x, predicted", "objective.loss("],
    "Datamodels": ["random_subsets(", "train_on(", "objective.margin(", "lasso_weights("],
    "explainer.curvature": ["SymmetricInfluenceFunction(", "hessian_reg=", "compute_intermediate_quantities("],
    "explainer.products": ["TracInCPFast(", "iter(trained.checkpoints)", "return checkpoint.learning_rate"],
    "explainers.by_captum": ["class SymmetricInfluenceFunction(NaiveInfluenceFunction)", "class Loss("],
    "explainers.datamodels.lasso_weights": ["Lasso(alpha="],
    "models.objective": ["def error(", "def direction(", "def loss_over_error(", "def excess_margin("],
    "models.train_on": ["_train_output_layers(", "_refit_each("],
    "metrics.formulas": [f"def {name}(" for name in ("relevance", "popularity", "overlap", "correctness")],
}


def names_to_inspect():
    texts = [path.read_text("utf-8") for pattern in PAGES for path in ROOT.glob(pattern)]
    return {name for text in texts for name in re.findall(r"`(?:ex\.)?([\w.]+)\?\?`", text)}


def test_every_name_to_inspect_has_its_promise_listed():
    assert names_to_inspect() == set(PROMISES)


@pytest.mark.parametrize("name", PROMISES)
def test_two_question_marks_show_the_promised_code(blobs, name):
    trained = ex.fit(*blobs(10)[:2])
    influence, tracin = ex.Influence(trained), ex.TracIn(trained)
    on_explainers = {"explainer.curvature": influence.curvature, "explainer.products": tracin.products}
    thing = on_explainers[name] if name in on_explainers else eval(f"ex.{name}")

    source = Inspector(theme_name="nocolor").info(thing, detail_level=1)["source"]
    code = re.sub(r'(?s:""".*?""")|#.*', "", source)
    assert [promise for promise in PROMISES[name] if promise not in code] == []


def test_the_papers_explainers_on_a_head_load_nothing_but_the_core():
    program = """
import sys
import exemplars as ex

trained = ex.fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1])
for explainer in ex.Influence, ex.RelativeInfluence, ex.TracIn:
    explainer(trained).top([[2.5]], 2)
print(*{name.split(".")[1] for name in sys.modules if name.startswith("exemplars.")})
"""
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert set(loaded.split()) == {"explainers", "metrics", "models", "support", "errors"}
