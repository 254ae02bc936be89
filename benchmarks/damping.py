"""The LDS of exact influence at each damping, on the networks on which the default's tolerance was chosen."""

from itertools import product
from pathlib import Path

import networks
import numpy as np
import pandas as pd

import exemplars as ex

rows = []
for name, make in networks.VALIDATION.items():
    case = make()
    for layers, damping in product(("all", "last"), [None, *10 ** np.arange(-4, 0.6, 0.5)]):
        explainer = ex.Influence(case.wrapped(layers=layers), damping=damping)
        lds = case.lds(explainer.scores(case.test)).value
        rows.append((name, layers, damping is None, explainer.curvature.damping, lds, case.ceiling.value))
table = pd.DataFrame(rows, columns=["network", "layers", "default", "damping", "lds", "ceiling"])
table.to_csv(Path(__file__).parent / "results" / "damping.csv", index=False, float_format="%.3g")
print(table.to_string(index=False))
