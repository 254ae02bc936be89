"""A classifier together with the rows that it was trained on."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from torch import Tensor, nn

from exemplars.errors import InputError
from exemplars.models import objective
from exemplars.models.checks import as_positions
from exemplars.models.modes import copied, differentiating
from exemplars.support.arrays import as_array, as_rows, with_columns

Data: TypeAlias = object  # rows as a user gives them: an array, a DataFrame, texts, or whatever else the model takes
Matrix: TypeAlias = np.ndarray | sparse.csr_array


class Inputs(Protocol):
    """Rows that have been checked: a tensor, or something else that has a length and can be indexed like one."""

    def __len__(self) -> int: ...

    def __getitem__(self, which: Any, /) -> Any: ...


class Checkpoint(NamedTuple):
    """The module's state part-way through training, and the learning rate at that time."""

    state: dict[str, Tensor]
    learning_rate: float


class Refit(NamedTuple):
    """How to train the model again: `train(y, masks, repeat)` gives a module for each mask of the rows to keep.

    `repeat` counts how often those masks were asked for before, and changes the seed. One call gets at most
    `at_once` masks.
    """

    train: Callable[[Tensor, np.ndarray, int], Sequence[nn.Module]]
    at_once: int = 1


@dataclass(eq=False, repr=False)
class Trained:
    """A classifier with its training rows, which is what every explainer takes. `fit` and `wrap` make one.

    Training minimised ``mean(weights * loss) + l2 / 2 * |theta|^2``. The explainers work on theta, the parameters of
    `module` that require a gradient. The methods here serve a head from `fit`, and `wrap` returns a subclass that
    does the same for any other model.

    Parameters
    ----------
    module : torch.nn.Module
        The model, which returns logits. A head is an `nn.Sequential` that ends in an `nn.Linear`.
    x : Tensor
        The training rows.
    y : Tensor
        Their labels, as positions in `classes`.
    classes : ndarray
        The classes, spelt as in the training labels.
    weights : Tensor
        What multiplied each row's loss in training.
    l2 : float
        The weight decay.
    checkpoints : list of (state_dict, learning rate)
        The module during training, which TracIn reads.
    refit : Refit, optional
        How to train the model again. An output layer needs none, since its objective has one minimum.
    columns : list, optional
        The columns of a training DataFrame, by which those of later rows are matched.
    row_names : ndarray, optional
        That DataFrame's index.
    label_smoothing : float, default 0
        The share of each training label that was spread over all classes, as in `nn.CrossEntropyLoss`.

    Examples
    --------
    >>> import exemplars as ex
    >>> trained = ex.fit([[0.0], [1.0], [3.0], [4.0]], ["low", "low", "high", "high"])
    >>> trained
    Trained(4 examples, 2 classes, 2 parameters)
    >>> trained.predict([[0.5], [5.0]]).tolist()
    ['low', 'high']
    """

    module: nn.Module
    x: Inputs
    y: Tensor
    classes: np.ndarray
    weights: Tensor
    l2: float
    checkpoints: list[Checkpoint]
    refit: Refit | None = None
    columns: list[Hashable] | None = None
    row_names: np.ndarray | None = None
    label_smoothing: float = field(default=0.0, kw_only=True)
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)  # work that several explainers share

    texts = None  # the training rows, if they are texts
    influence_refusal = ""  # why influence cannot explain the model, if it cannot
    has_sparse_features = False  # whether `feature_matrix` is sparse, because it would be large otherwise
    batch_size = 512

    def __repr__(self) -> str:
        return f"Trained({len(self.y):,} examples, {len(self.classes)} classes, {self.n_parameters:,} parameters)"

    def predict(self, x: Data) -> np.ndarray:
        """Predict the class of each row.

        Parameters
        ----------
        x : array-like
            Rows in the form of the training rows.

        Returns
        -------
        ndarray of shape (rows,)
            The classes, spelt as in the training labels.
        """
        positions = self.predicted(self.inputs(x))
        return self.classes[as_array(positions)]

    def margins(self, x: Data) -> np.ndarray:
        """Say how sure the model is of each prediction.

        Parameters
        ----------
        x : array-like
            Rows in the form of the training rows.

        Returns
        -------
        ndarray of shape (rows,)
            The log-odds of each row's predicted class.
        """
        logits = self.logits(self.inputs(x))
        predicted = objective.per_class(logits).argmax(1)
        return as_array(objective.margin(logits, predicted))

    def losses(self) -> np.ndarray:
        """Say how badly the model fits each training example. The highest losses belong to the class outliers.

        Returns
        -------
        ndarray of shape (training examples,)
            The cross-entropy at each example's label, with no weight and no label smoothing.
        """
        return as_array(objective.loss(self.logits(self.x), self.y))

    def gradients(
        self,
        x: Data,
        labels: ArrayLike,
        state: dict[str, Tensor] | None = None,
        of: Callable[[Tensor, Tensor], Tensor] = objective.loss,
    ) -> Tensor:
        """Take the gradient of each row's loss, by plain autograd.

        Parameters
        ----------
        x : array-like
            Rows in the form of the training rows.
        labels : array-like of shape (rows,)
            Positions in `classes`.
        state : dict, optional
            The state of one of the `checkpoints`. The default is the trained model's.
        of : function of logits and labels, optional
            What to differentiate. The default is the cross-entropy, with no weight and no label smoothing.

        Returns
        -------
        Tensor of shape (rows, parameters)
            The gradients.
        """
        model = self if state is None else self.at(state)
        parameters = list(model.parameters.values())
        if not parameters:
            raise InputError(self.influence_refusal)
        rows = self.inputs(x)
        gradients = []
        with differentiating():
            positions = as_positions(labels, self.classes, len(rows)).to(self.y.device)
            for row, label in enumerate(positions):
                logits = self.call(model.module, rows[row : row + 1])
                parts = torch.autograd.grad(of(logits, label), parameters, materialize_grads=True)
                gradients.append(torch.cat([part.flatten() for part in parts]))
        return torch.stack(gradients)

    def inputs(self, x: Data) -> Inputs:
        """Check explananda, and store them like the training rows.

        Parameters
        ----------
        x : array-like
            Rows as the user gave them.

        Returns
        -------
        Tensor
            What `logits`, `features`, `embed` and an explainer's `score_block` take.
        """
        training_rows = cast(Tensor, self.x)
        rows = as_rows(with_columns(x, self.columns), "The explananda")
        if rows.shape[1:] != training_rows.shape[1:]:
            wanted = ", ".join(map(str, training_rows.shape[1:]))
            raise InputError(f"The explananda are shaped {rows.shape}, but the model takes (rows, {wanted}).")
        return torch.from_numpy(rows).to(training_rows)

    def predicted(self, x: Inputs) -> Tensor:
        """Predict the class of rows that have been checked.

        Parameters
        ----------
        x : Tensor
            Rows from `inputs`.

        Returns
        -------
        Tensor of shape (rows,)
            The position in `classes` of each row's prediction.
        """
        return objective.per_class(self.logits(x)).argmax(1)

    @torch.no_grad()
    def logits(self, x: Inputs) -> Tensor:
        """Run the model.

        Parameters
        ----------
        x : Tensor
            Rows from `inputs`.

        Returns
        -------
        Tensor of shape (rows, logits)
            The module's output. Two classes may share one logit.
        """
        return self.module(x)

    @torch.no_grad()
    def features(self, x: Inputs) -> Tensor:
        """Run the model up to its output layer.

        Parameters
        ----------
        x : Tensor
            Rows from `inputs`.

        Returns
        -------
        Tensor of shape (rows, features)
            What the output layer receives.
        """
        earlier_layers = cast(nn.Sequential, self.module)[:-1]
        return earlier_layers(x)

    def padded_features(self, x: Inputs) -> Tensor:
        """Give the features of an output layer whose bias counts as one more weight.

        Parameters
        ----------
        x : Tensor
            Rows from `inputs`.

        Returns
        -------
        Tensor
            The `features`, with a column of ones after them if the layer has a bias.
        """
        features = self.features(x)
        if self.output is None or self.output.bias is None:
            return features
        return nn.functional.pad(features, (0, 1), value=1)

    def feature_matrix(self, x: Inputs) -> Matrix:
        """Give the `padded_features` as NumPy and SciPy take them.

        Parameters
        ----------
        x : Tensor
            Rows from `inputs`.

        Returns
        -------
        ndarray or sparse array
            In double precision.
        """
        return as_array(self.padded_features(x).double())

    def embed(self, x: Inputs) -> Tensor:
        """Give the vectors whose cosine is the similarity of two rows.

        Parameters
        ----------
        x : Tensor
            Rows from `inputs`.

        Returns
        -------
        Tensor of shape (rows, dimensions)
            In double precision. For a head these are the rows themselves.
        """
        return cast(Tensor, x).double()

    @staticmethod
    @torch.no_grad()
    def forward(module: nn.Module, x: Inputs) -> Tensor:
        """Run another module on any number of rows, without gradients.

        Parameters
        ----------
        module : torch.nn.Module
            A model of the same kind, such as a retrained one.
        x : Tensor
            Rows from `inputs`.

        Returns
        -------
        Tensor of shape (rows, logits)
            The logits.
        """
        return module(cast(Tensor, x).to(next(module.parameters())))

    @staticmethod
    def call(module: nn.Module, x: Inputs) -> Tensor:
        """Run a module on one batch, with gradients.

        Parameters
        ----------
        module : torch.nn.Module
            The model, or a copy of it.
        x : Tensor
            At most `batch_size` rows from `inputs`.

        Returns
        -------
        Tensor of shape (rows, logits)
            The logits.
        """
        return module(cast(Tensor, x).clone())  # autograd takes no tensor that was made in inference mode

    def few_rows(self, count: int = 8) -> np.ndarray:
        """Pick training rows to try a computation on: random ones, of as many classes as can be.

        Parameters
        ----------
        count : int, default 8
            How many to pick, at most.

        Returns
        -------
        ndarray
            Their positions.
        """
        shuffled = np.random.default_rng(0).permutation(len(self.y))
        _, first_of_each_class = np.unique(as_array(self.y)[shuffled], return_index=True)
        candidates = [*shuffled[first_of_each_class][:count], *shuffled[:count]]
        without_repeats = list(dict.fromkeys(candidates))
        return np.array(without_repeats[:count])

    def at(self, state: dict[str, Tensor]) -> Self:
        """Go back to a checkpoint.

        Parameters
        ----------
        state : dict
            The state of one of the `checkpoints`.

        Returns
        -------
        Trained
            A copy whose module has that state.
        """
        module = copied(self.module)
        module.load_state_dict(state)
        return replace(self, module=module)

    @property
    def targets(self) -> Tensor:
        """What training aimed at: `y`, or under label smoothing a probability for each row and class."""
        if not self.label_smoothing:
            return self.y
        one_hot = nn.functional.one_hot(self.y, len(self.classes)).to(self.weights)
        return (1 - self.label_smoothing) * one_hot + self.label_smoothing / len(self.classes)

    @property
    def output(self) -> nn.Linear | None:
        """The layer that makes the logits, if that is a plain `nn.Linear`."""
        return cast(nn.Linear, cast(nn.Sequential, self.module)[-1])

    @property
    def head(self) -> nn.Linear | None:
        """The `output` layer, if it is all that the explainers work on."""
        return None if self.refit else self.output

    @property
    def damping(self) -> float | None:
        """What influence adds to the curvature by default, or None if a back end has to measure it."""
        return self.l2

    @property
    def parameters(self) -> dict[str, nn.Parameter]:
        """The parameters that the explainers work on, by name."""
        return {name: parameter for name, parameter in self.module.named_parameters() if parameter.requires_grad}

    @property
    def n_parameters(self) -> int:
        """How many numbers the `parameters` hold."""
        return sum(parameter.numel() for parameter in self.parameters.values())

    @property
    def penalty(self) -> float:
        """The weight of the L2 term beside the summed, not the averaged, loss."""
        return len(self.y) * self.l2

    @property
    def can_retrain(self) -> bool:
        """Whether `retrain` can train this model again, as Datamodels and faithfulness need."""
        return True
