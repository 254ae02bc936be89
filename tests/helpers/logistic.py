"""An independent truth for the tests of `local`."""

import numpy as np


def effects_in_numpy(x, y, t, trained):
    """Effects of logistic regression, in NumPy."""
    theta = np.append(*(p.detach().numpy() for p in trained.module.parameters()))
    rows, asked = (np.c_[part, np.ones(len(part))] for part in (x, t))
    p = 1 / (1 + np.exp(-rows @ theta))
    inverse = np.linalg.inv((rows.T * p * (1 - p)) @ rows + trained.penalty * np.eye(len(theta)))
    leverage = p * (1 - p) * np.diag(rows @ inverse @ rows.T)
    return np.sign(asked @ theta)[:, None] * (asked @ inverse @ rows.T) * (y - p) / (1 - leverage)
