"""Influence through every encoder layer of a fine-tuned all-MiniLM-L6-v2: memory, CPU seconds and LDS.

It is tuned on 300 SMS messages, half of them spam, cut at 32 tokens, with its embeddings frozen. There are 20
explananda, and 16 halves of the messages, each retrained on twice from new seeds. The first run downloads the model.
"""

import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from networks import remembered, weights_of
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import exemplars as ex
from exemplars import datasets, metrics
from exemplars.models import objective, random_subsets

NAME, SUBSETS = "sentence-transformers/all-MiniLM-L6-v2", 16
tokenizer = AutoTokenizer.from_pretrained(NAME, model_max_length=32)
encode = partial(tokenizer, padding=True, truncation=True, return_tensors="pt")
data = datasets.load("sms")
train, test = (
    np.concatenate([rows[data.labels[rows] == label][:count] for label in (0, 1)])
    for rows, count in ((data.train, 150), (data.test, 10))
)
texts, y, explananda = data.items[train], torch.tensor(data.labels[train]), list(data.items[test])


def tune(rows: np.ndarray, seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    model = AutoModelForSequenceClassification.from_pretrained(NAME, num_labels=2)
    model.bert.embeddings.requires_grad_(False)
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 2e-4, fused=True)
    for batch in (rows[part.numpy()] for _ in range(2) for part in torch.randperm(len(rows)).split(15)):
        optimiser.zero_grad()
        model(**encode(list(texts[batch])), labels=y[batch]).loss.backward()
        optimiser.step()
    model.zero_grad()
    return model


def margins(seed: int, keep: np.ndarray) -> torch.Tensor:
    return objective.margin(tune(np.flatnonzero(keep), seed)(**encode(explananda)).logits, predicted)


model, rows, scores = tune(np.arange(300), 0), [], []
predicted = model(**encode(explananda)).logits.argmax(1)
for method, layers in [("last layer", "last"), ("all encoder layers", None)]:
    start = time.process_time()
    explainer = ex.EXPLAINERS["if"](ex.wrap(model, texts, y, encode=tokenizer, layers=layers, dtype=torch.float32))
    scores.append(explainer.scores(explananda))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    rows.append(
        (method, explainer.trained.n_parameters, explainer.curvature.damping, time.process_time() - start, peak)
    )
    print(*rows[-1], flush=True)

keep, key = random_subsets(300, SUBSETS, 0.5, np.random.default_rng(0)), weights_of(model)
twice = enumerate([*keep, *keep], 1)
retrained = [remembered((key, seed, mask), partial(margins, seed, mask)) for seed, mask in twice]
actual, again = np.hsplit(np.stack(retrained).T, 2)
table = pd.DataFrame(rows, columns=["method", "parameters", "damping", "seconds", "peak_gb"])
table[["lds", "low", "high"]] = [metrics.lds_estimate(each @ keep.T, actual) for each in scores]
table[["ceiling", "ceiling_low", "ceiling_high"]] = metrics.lds_ceiling(actual, again)
table["accuracy"] = (predicted.numpy() == data.labels[test]).mean()
table.to_csv(Path(__file__).parent / "results" / "transformer.csv", index=False, float_format="%.3g")
print(table.to_string(index=False))
