"""Influence from matrices that are written out in full, as the truth for the back ends."""

import numpy as np
import torch
from torch import nn

import exemplars as ex
from exemplars.adapters.rows import call
from exemplars.models import objective


def jacobians(module, x):
    """(rows, logits, parameters), by one backward pass for each."""
    chosen = [p for p in module.parameters() if p.requires_grad]
    flat = lambda value: torch.cat([g.flatten() for g in torch.autograd.grad(value, chosen, retain_graph=True)])  # noqa: E731
    return torch.stack([torch.stack([flat(value) for value in row]) for row in objective.per_class(call(module, x))])


def loss_gradients(module, x, labels):
    p = objective.per_class(call(module, x)).softmax(1).detach()
    return torch.einsum("nc,ncp->np", p - nn.functional.one_hot(labels, p.shape[1]), jacobians(module, x))


def explicit(trained, t, damping):
    """IF, and the divisors of both kinds of RelatIF, from the Gauss-Newton matrix over parameters."""
    p, j = objective.per_class(trained.logits(trained.x)).softmax(1), jacobians(trained.module, trained.x)
    inner = (torch.diag_embed(p) - p[:, :, None] * p[:, None]) * trained.weights[:, None, None]
    matrix = torch.einsum("nap,nab,nbq->pq", j, inner, j) + len(p) * damping * torch.eye(j.shape[2]).to(j)
    g = loss_gradients(trained.module, trained.x, trained.y) * trained.weights[:, None]
    shift, t = torch.linalg.solve(matrix, g.T), trained.inputs(t)
    return (
        loss_gradients(trained.module, t, trained.predicted(t)) @ shift,
        (g * shift.T).sum(1).sqrt(),
        shift.norm(dim=0),
    )


def assert_exact(trained, t, scores, own, shift):
    for name, options, divisor in [("if", {}, 1), ("rif", {}, own), ("rif", {"variant": "theta"}, shift)]:
        ours = ex.EXPLAINERS[name](trained, "gauss_newton", damping=0.01, **options).scores(t)
        np.testing.assert_allclose(ours, scores / divisor, rtol=1e-6, atol=1e-9)
