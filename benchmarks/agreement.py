"""How closely IF and RIF agree with dattri's, and IF with real leave-one-out retraining, on cats-dogs."""

from pathlib import Path

import numpy as np
import pandas as pd
import peers
import torch

import exemplars as ex
from exemplars.models import retrain

study = ex.Study("cats-dogs")
x, rows = study.x[:100], []

for name, options, relatif in [
    ("if", {}, None),
    ("rif", {"variant": "l"}, "l"),
    ("rif", {"variant": "theta"}, "theta"),
]:
    ours = ex.EXPLAINERS[name](study.trained, **options).scores(x)
    theirs = peers.dattri_influence(study.trained, x, torch.float64, relatif)
    same = np.mean(
        [len(set(a) & set(b)) / 10 for a, b in zip(*(ex.top_n(s, 10).indices for s in (ours, theirs)), strict=True)]
    )
    case = f"{name} {relatif or ''} against dattri"
    rows += [
        (case, "largest relative gap", np.abs(ours - theirs).max() / np.abs(ours).max()),
        (case, "same top 10", same),
    ]

for count, l2 in [(1800, study.l2), (200, 1e-2), (200, 1e-4)]:
    trained = ex.fit(study.x_train[:count], study.y_train[:count], l2)
    margins = retrain(trained, ~np.eye(count, dtype=bool), tolerance=1e-5).margins(x).T
    actual = np.logaddexp(0, -margins) - np.logaddexp(0, -trained.margins(x))[:, None]
    scores = ex.EXPLAINERS["if"](trained, "closed_form").scores(x)
    each = [np.corrcoef(a, b)[0, 1] for a, b in zip(scores, actual, strict=True)]
    case = f"if against leave-one-out, {count} rows, l2={l2}"
    rows += [(case, "mean correlation", np.mean(each)), (case, "lowest correlation", np.min(each))]

table = pd.DataFrame(rows, columns=["case", "measure", "value"])
table.to_csv(Path(__file__).parent / "results" / "agreement.csv", index=False, float_format="%.3g")
print(table.to_string(index=False))
