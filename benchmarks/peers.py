"""Captum and dattri, called directly on a binary head from `ex.fit`. Each returns (explananda, training examples)."""

import contextlib
import io
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from captum.influence import NaiveInfluenceFunction, TracInCP, TracInCPFast
from dattri.algorithm.influence_function import IFAttributorExplicit
from dattri.task import AttributionTask
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from exemplars import Trained


def _parts(trained: Trained, x: np.ndarray, dtype: torch.dtype) -> tuple[nn.Module, tuple, tuple]:
    train = trained.x.to(dtype), trained.y[:, None].to(dtype)
    test = torch.tensor(x).to(dtype), torch.tensor(trained.predict(x))[:, None].to(dtype)
    return deepcopy(trained.module).to(dtype), train, test


def _load(module: nn.Module, checkpoint: Any) -> float:
    module.load_state_dict(checkpoint[0])
    return checkpoint[1]


def _batches(data: tuple, size: int) -> DataLoader:
    return DataLoader(list(zip(*(part.split(size) for part in data), strict=True)), batch_size=None)


def captum_influence(trained: Trained, x: np.ndarray, dtype: torch.dtype, batch: int) -> np.ndarray:
    module, train, test = _parts(trained, x, dtype)
    with warnings.catch_warnings(action="ignore"):
        return (
            NaiveInfluenceFunction(
                module,
                _batches(train, batch),
                (module.state_dict(), 1.0),
                _load,
                loss_fn=nn.BCEWithLogitsLoss(reduction="sum"),
                sample_wise_grads_per_batch=True,
                projection_dim=None,
                hessian_reg=trained.penalty,
            )
            .influence(test)
            .numpy()
        )


def captum_tracin(trained: Trained, x: np.ndarray, dtype: torch.dtype, batch: int) -> np.ndarray:
    module, train, test = _parts(trained, x, dtype)
    loss = nn.BCEWithLogitsLoss(reduction="sum")
    with warnings.catch_warnings(action="ignore"):
        tracin = TracInCP(
            module,
            _batches(train, batch),
            iter(trained.checkpoints),
            _load,
            loss_fn=loss,
            sample_wise_grads_per_batch=True,
        )
        return tracin.influence(test).detach().numpy()


def captum_tracin_fast(trained: Trained, x: np.ndarray, dtype: torch.dtype, batch: int) -> np.ndarray:
    """TracInCPFast leaves out the bias gradient, so it gets the bias as the weight of a constant feature."""
    _, *data = _parts(trained, x, dtype)
    train, test = ((nn.functional.pad(rows, (0, 1), value=1), labels) for rows, labels in data)
    module = nn.Sequential(nn.Linear(train[0].shape[1], 1, bias=False)).to(dtype)
    states = [({"0.weight": torch.cat([s["0.weight"], s["0.bias"][None]], 1)}, rate) for s, rate in trained.checkpoints]
    loss = nn.BCEWithLogitsLoss(reduction="sum")
    return (
        TracInCPFast(module, module[0], _batches(train, batch), iter(states), _load, loss)
        .influence(test)
        .detach()
        .numpy()
    )


def dattri_influence(trained: Trained, x: np.ndarray, dtype: torch.dtype, relatif: str | None = None) -> np.ndarray:
    """In one batch: dattri would otherwise add up the inverses of the batches' Hessians."""
    module, *data = _parts(trained, x, dtype)

    def loss(parameters: dict, batch: tuple) -> torch.Tensor:
        logits = torch.func.functional_call(module, parameters, batch[0])
        return nn.functional.binary_cross_entropy_with_logits(logits, batch[1], reduction="sum")

    train, test = (DataLoader(TensorDataset(*part), batch_size=len(part[0])) for part in data)
    attributor = IFAttributorExplicit(
        AttributionTask(loss, module, module.state_dict()), regularization=trained.penalty
    )
    attributor.cache(train)
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bars
        return attributor.attribute(train, test, relatif).T.detach().numpy()
