"""Influence through every layer of an MLP and a CNN on cats-dogs (200 x 1,800), beside kronfluence's EK-FAC.

kronfluence runs in single precision, through our thin adapter, and is given its best damping in hindsight. Its time is
that of fitting its factors and scoring once. Ours includes choosing the damping. Times are CPU seconds.
Name a network to run just that one.
"""

import sys
import time
from pathlib import Path

import kronfluence  # noqa: F401  (so that importing it is not timed)
import networks
import numpy as np
import pandas as pd
import torch

import exemplars as ex

PATH = Path(__file__).parent / "results" / "layers.csv"
ESTIMATES = ["lds", "low", "high", "ceiling", "ceiling_low", "ceiling_high", "our_lead", "lead_low", "lead_high"]
rows = []
for name in sys.argv[1:] or networks.MEASURED:
    case = networks.MEASURED[name]()
    scored = {}
    for method, options, backend in [
        ("last layer", {"layers": "last"}, "closed_form"),
        ("all layers", {}, None),
        ("all layers, float32", {"dtype": torch.float32}, None),
        ("kronfluence", {"dtype": torch.float32}, "kronfluence"),
    ]:
        start = time.process_time()
        explainer = ex.EXPLAINERS["if"](
            case.wrapped(**options), backend, damping=1 if method == "kronfluence" else None
        )
        built = time.process_time() - start
        for damping in 10 ** np.arange(-3, -0.9, 0.5) if method == "kronfluence" else [explainer.curvature.damping]:
            explainer.curvature.damping, start = damping, time.process_time()  # kronfluence reads it when it scores
            scores = explainer.scores(case.test)
            seconds = built + time.process_time() - start
            scored[method] = scores
            lead = case.lead(scored["all layers"], scores) if method == "kronfluence" else [np.nan] * 3
            rows.append((name, method, damping, *case.lds(scores), *case.ceiling, *lead, seconds))
            print(*rows[-1], flush=True)

table = pd.DataFrame(rows, columns=["network", "method", "damping", *ESTIMATES, "seconds"])
if sys.argv[1:] and PATH.exists():
    table = pd.concat([pd.read_csv(PATH).query("network not in @sys.argv"), table])
table.to_csv(PATH, index=False, float_format="%.3g")
