"""Anchors for text, against models whose true anchors and precisions are known."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

from exemplars.anchors import TextAnchorExplainer
from exemplars.anchors.words import WORD
from exemplars.errors import InputError

TEXTS = ["win a free prize", "free", "a prize, free!", "carefree prizes", "Free prize", ""]


def model(texts):
    return ["spam" if {"free", "prize"} <= set(WORD.findall(text)) else "ham" for text in texts]


def test_finds_the_planted_words_and_counts_their_coverage():
    asked = []
    anchor = TextAnchorExplainer(lambda t: asked.extend(t) or model(t), TEXTS).explain(
        "Claim a prize: it is free, now!"
    )
    assert anchor.certified and (anchor.words, anchor.prediction) == (("prize", "free"), "spam")
    assert list(anchor.covers(TEXTS)) == [True, False, True, False, False, False] and anchor.coverage == 1 / 3
    assert anchor.rule == "IF the text holds 'prize' AND 'free' THEN spam"
    assert anchor.rows_predicted == len(asked) == len(set(asked))


@pytest.mark.parametrize("seed", range(8))
def test_the_anchor_is_true_and_short_by_brute_force(seed):
    weights, words = np.random.default_rng(seed).normal(0.5, 1, 10), list("abcdefghij")
    grid = np.array(list(itertools.product([False, True], repeat=10)))
    hits = (grid @ weights > 0.7 * weights.sum()) == (weights.sum() > 0.7 * weights.sum())
    precisions = np.array([hits[grid[:, held].all(axis=1)].mean() for held in grid])

    def linear(texts):
        return np.array([[word in text for word in words] for text in texts]) @ weights > 0.7 * weights.sum()

    anchor = TextAnchorExplainer(linear, TEXTS, seed=seed).explain(" ".join(words))
    assert anchor.certified and hits[grid[:, np.isin(words, anchor.words)].all(axis=1)].mean() >= 0.95
    assert len(anchor.words) <= grid[precisions >= 0.98].sum(axis=1).min()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't pay £1,000!", ["Don't", "pay", "£", "1", ",", "000", "!"]),
        ("मुफ़्त इनाम जीतें।", ["मुफ़्त", "इनाम", "जीतें", "।"]),
        ("免费的iPhone。", ["免", "费", "的", "iPhone", "。"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("جائزة مجانية؟", ["جائزة", "مجانية", "؟"]),
        (" cafe\u0301\n👩🏽‍🚀🇫🇷🇩🇪 ", ["cafe\u0301", "👩🏽‍🚀", "🇫🇷", "🇩🇪"]),
    ],
)
def test_any_script(text, words):
    assert WORD.findall(text) == words
    for word in words[:2]:
        explainer = TextAnchorExplainer(lambda texts, word=word: [word in each for each in texts], [text, "no"])
        anchor = explainer.explain(text)
        assert anchor.certified and anchor.words == (word,) and anchor.coverage == 0.5
    samples = explainer.sample(anchor, 500)
    assert text in samples and all(set(WORD.findall(sample)) <= set(words) for sample in samples)


def test_two_encodings_of_a_letter_are_one_word():
    anchor = TextAnchorExplainer(lambda t: ["caf" in each for each in t], ["un café"]).explain("le cafe\u0301 café")
    assert len(anchor.words) == 1 and anchor.coverage == 1


def test_a_repeated_word_comes_and_goes_as_one():
    explainer = TextAnchorExplainer(model, TEXTS)
    assert explainer.explain("free " * 9 + "prize").words == ("free", "prize")
    samples = pd.Series(explainer.sample(explainer.check("a,b a", ["b"]), 4000))
    assert samples.value_counts(normalize=True).to_dict() == pytest.approx(
        {"a,b a": 0.25, "a b a": 0.25, ",b": 0.25, "b": 0.25}, abs=0.03
    )


@pytest.mark.parametrize("text", ["", " \n", "see you at six"])
def test_a_text_that_needs_no_word(text):
    anchor = TextAnchorExplainer(model, TEXTS).explain(text)
    assert anchor.certified and anchor.words == () and anchor.coverage == 1 and "needs no condition" in anchor.reason


def test_many_needed_words_are_found_although_ordinary_draws_all_miss():
    words = [f"w{k}" for k in range(40)]
    explainer = TextAnchorExplainer(lambda t: [set(words[::4]) <= set(each.split()) for each in t], TEXTS)
    anchor = explainer.explain(" ".join(words))
    assert anchor.certified and anchor.words == tuple(words[::4]) and "almost nobody" in anchor.reason
    short = explainer.explain(" ".join(words), max_anchor_size=3)
    assert len(short.words) == 3 and not short.certified and "max_anchor_size=3" in short.reason


def test_of_two_sufficient_words_the_commoner_is_chosen():
    explainer = TextAnchorExplainer(lambda t: ["win" in each or "free" in each for each in t], TEXTS)
    assert explainer.explain("win it free").words == ("free",)


@pytest.mark.parametrize(
    ("replacement", "expected"),
    [
        ("UNK", {"a b", "a UNK"}),
        (["x", ""], {"a b", "a x", "a"}),
        (lambda words: [[word.upper(), 2 * word] for word in words], {"a b", "a B", "a bb"}),
    ],
)
def test_replacements(replacement, expected):
    explainer = TextAnchorExplainer(model, TEXTS, replacement=replacement)
    assert set(explainer.sample(explainer.check("a b", ["a"]), 200)) == expected


def test_classes_can_be_named():
    explainer = TextAnchorExplainer(lambda t: ["win" in each for each in t], TEXTS, class_names=["ham", "spam"])
    assert explainer.explain("win it").rule == "IF the text holds 'win' THEN spam"


def test_the_same_anchor_after_other_calls_and_after_pickling():
    explainer = TextAnchorExplainer(model, pd.Series(TEXTS))
    first = explainer.explain(TEXTS[0])
    assert explainer.sample(first, 50) != explainer.sample(first, 50)
    assert pickle.loads(pickle.dumps(explainer)).explain(TEXTS[0]) == first


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.explain(["a", "b"]), "one text at a time"),
        (lambda e: e.explain("a " * 30_000), "20,000 words"),
        (lambda e: e.explain("a", precision_threshold=95), "precision_threshold"),
        (lambda e: e.check("a b", ["c"]), "not among"),
        (lambda e: e.check("a b", "a"), "list of strings"),
        (lambda e: e.sample("a", 3), "TextAnchor"),
        (lambda e: TextAnchorExplainer(model, "one text"), "list of strings"),
        (lambda e: TextAnchorExplainer(model, pd.DataFrame({"text": TEXTS})), "one column"),
        (lambda e: TextAnchorExplainer(model, ["a", np.nan]), "position 1"),
        (lambda e: TextAnchorExplainer(model, []), "at least one"),
        (lambda e: TextAnchorExplainer(model, TEXTS, replacement=[]), "empty"),
        (lambda e: TextAnchorExplainer(model, TEXTS, replacement=lambda words: []).explain("a"), "0 lists for 1"),
        (lambda e: TextAnchorExplainer(lambda t: [0.3] * len(t), TEXTS).explain("a"), "probabilities"),
        (lambda e: TextAnchorExplainer(lambda t: [{"label": 1}] * len(t), TEXTS).explain("a"), "class labels"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call(TextAnchorExplainer(model, TEXTS))
