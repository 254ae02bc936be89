"""`wrap` on transformers models, on a large network, and on real texts and digits."""

import numpy as np
import pytest
import torch
import transformers
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn

import exemplars as ex
from exemplars.models import objective
from exemplars.models.autograd import agrees_with_autograd
from exemplars.paths import bundled


def test_a_transformers_config_is_followed():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a"]
    tokenizer = transformers.BertTokenizer({word: number for number, word in enumerate(words)})
    sizes = {"hidden_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 2}

    def wrapped(labels, kind=transformers.RobertaForSequenceClassification, **options):
        config = transformers.RobertaConfig(vocab_size=6, max_position_embeddings=8, pad_token_id=0, **sizes, **options)
        return ex.wrap(kind(config), ["a", "a " * 20], labels, encode=tokenizer, layers="last")

    assert wrapped([0, 1]).x.arguments()["input_ids"].shape == (2, 7)
    for attempt, message in [
        (lambda: wrapped(["no", "yes"], id2label={0: "Yes", 1: "No"}), "not among.*'Yes', 'No'"),
        (lambda: wrapped([0, 1], problem_type="multi_label_classification"), "multi_label"),
        (lambda: wrapped([0, 1], transformers.RobertaForCausalLM, is_decoder=True), "Language models"),
    ]:
        with pytest.raises(ex.InputError, match=message):
            attempt()


@pytest.mark.parametrize("family", ["Bert", "GPT2"])
def test_a_transformers_model_is_explained_from_its_texts(family):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "green", "blue"]
    tokenizer = transformers.BertTokenizer({word: number for number, word in enumerate(words)})
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 8}
    ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "id2label": {0: "warm", 1: "cold"}}
    config = getattr(transformers, f"{family}Config")(vocab_size=8, intermediate_size=8, **sizes, **ids)
    torch.manual_seed(0)
    model, rng = getattr(transformers, f"{family}ForSequenceClassification")(config), np.random.default_rng(0)
    texts = [" ".join(rng.choice(words[5:], length)) for length in rng.integers(1, 10, 14)]
    padded = tokenizer(texts, padding=True, truncation=True, max_length=8, return_tensors="pt")
    from_texts = ex.wrap(model, texts, ["warm", "cold"] * 7, encode=tokenizer)
    from_ids = ex.wrap(model, padded, [0, 1] * 7)
    assert from_texts.classes.tolist() == ["warm", "cold"] and from_texts.texts.tolist() == texts
    for name, options in [("if", {"backend": "gauss_newton", "damping": 1e-3}), ("knn", {})]:
        ours = ex.EXPLAINERS[name](from_texts, **options).scores(texts[:3])
        np.testing.assert_allclose(ours, ex.EXPLAINERS[name](from_ids, **options).scores(padded)[:3], atol=1e-6)
    for bad, message in [("red", "list of texts"), (["red", None], "missing in 1 rows"), ([], "empty")]:
        with pytest.raises(ex.InputError, match=message):
            from_texts.predict(bad)


def test_a_large_model_in_single_precision_is_not_failed_for_the_checks_own_rounding():
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(3000, 3000), nn.Tanh(), nn.Linear(3000, 2)), torch.rand(6, 3000)
    trained = ex.wrap(model, x, [0, 1] * 3, dtype=torch.float32)
    exact = trained.gradients(x, trained.y, of=objective.margin).double()
    assert agrees_with_autograd(trained, lambda rows: exact[rows] @ exact[rows].T)
    assert not agrees_with_autograd(trained, lambda rows: 1.001 * exact[rows] @ exact[rows].T)


@pytest.mark.parametrize("scale", [1, 16])
def test_a_regression_on_the_digits_scores_like_its_converged_twin(scale):
    x, y = load_digits(return_X_y=True)
    x, y, t = x[:500] / scale, y[:500], x[500:520] / scale
    model = LogisticRegression(max_iter=1000).fit(x, y)
    converged = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(x, y)
    t = t[model.predict(t) == converged.predict(t)]
    ours, expected = (ex.Influence(ex.wrap(each, x, y), "closed_form").scores(t) for each in (model, converged))
    assert np.abs(model.decision_function(t) - converged.decision_function(t)).max() > 0.01
    np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-6 * np.abs(expected).max())


def test_bigrams_of_real_messages_stay_sparse_and_get_exact_influence():
    lines = bundled("data/sms.tsv").read_text("utf-8").splitlines()[:1501]
    labels, texts = (list(column) for column in zip(*(line.split("\t", 1) for line in lines), strict=True))
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(fit_intercept=False, tol=1e-10))
    trained = ex.wrap(model.fit(texts[1:], labels[1:]), texts[1:], labels[1:])
    assert trained.has_sparse_features

    x, t = model[0].transform(texts[1:]), model[0].transform(texts[:1]).toarray()[0]
    p, q = model.predict_proba(texts[1:])[:, 1], model.predict_proba(texts[:1])[0, 1]
    hessian = LinearOperator((len(t), len(t)), lambda v: x.T @ (p * (1 - p) * (x @ v)) + v, dtype=float)
    shift, _ = cg(hessian, (q - round(q)) * t, rtol=1e-10)
    expected = (p - (np.array(labels[1:]) == "spam")) * (x @ shift)
    np.testing.assert_allclose(ex.Influence(trained).scores(texts[:1])[0], expected, atol=1e-5 * np.abs(expected).max())
    np.testing.assert_allclose(np.abs(ex.EXPLAINERS["knn"](trained).scores(texts[:1])[0]), x @ t, atol=1e-6)
