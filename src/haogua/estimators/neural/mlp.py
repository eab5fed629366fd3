"""Multi-layer perceptrons."""

from typing import Any, ClassVar, Literal

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import VALUE, learn_design, mean_and_deviation
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.neural.encoding import learn_encoding
from haogua.algorithms.neural.fitted import MLPFit, count_outputs
from haogua.algorithms.neural.network import Activation, Architecture
from haogua.algorithms.neural.optimizers import OptimizerParams
from haogua.algorithms.neural.training import Dataset, MLPParams, train
from haogua.display.working import Working
from haogua.errors import InputError, warn
from haogua.estimators.base.convergence import ConvergenceWarning
from haogua.estimators.base.design import MAX_ADDED_CELLS, matrix_of
from haogua.estimators.base.estimator import Learned, count_classes
from haogua.estimators.base.parameters import AUTO, FLAG, NONE, Allowed, one_of, real, seed_of, threads_of, whole
from haogua.estimators.base.supervised import Classifier, HoldsOutRows, Regressor
from haogua.estimators.base.training import Training
from haogua.explain.neural.mlp import explain_forward_pass, explain_network
from haogua.phrases import Phrase
from haogua.tables.encoding import Encoded

MAX_PARAMETERS = 100_000_000

_DEFAULT_BATCH_SIZE = 200
_WIDTH = whole(1)


class _MLP(HoldsOutRows[MLPFit]):
    state_type = MLPFit
    _date_style = "indicators"
    _allowed: ClassVar[dict[str, Allowed]] = {
        "hidden_layer_sizes": _WIDTH
        | Allowed(
            lambda value: isinstance(value, tuple | list) and all(map(_WIDTH.accepts, value)), Phrase("neural.widths")
        ),
        "activation": one_of("relu", "logistic", "sigmoid", "tanh", "identity"),
        "solver": one_of("adam", "sgd"),
        "alpha": real("[0, inf)"),
        "batch_size": AUTO | whole(1),
        "learning_rate": one_of("constant", "cosine"),
        "learning_rate_init": real("(0, inf)"),
        "max_iter": whole(1),
        "shuffle": FLAG,
        "tol": real("[0, inf)"),
        "momentum": real("[0, 1]"),
        "nesterovs_momentum": FLAG,
        "early_stopping": FLAG,
        "validation_fraction": real("(0, 1)"),
        "beta_1": real("[0, 1)"),
        "beta_2": real("[0, 1)"),
        "epsilon": real("(0, inf)"),
        "n_iter_no_change": whole(1),
        "batch_norm": FLAG,
        "dropout": real("[0, 1)"),
        "n_bins": NONE | whole(2, 256),
        "scale": FLAG,
    }
    _needs: ClassVar[dict[str, tuple[str, Allowed]]] = {
        "validation_fraction": ("early_stopping", one_of(True)),
        "momentum": ("solver", one_of("sgd")),
        "nesterovs_momentum": ("solver", one_of("sgd")),
    }

    hidden_layer_sizes: Any
    activation: Activation | Literal["sigmoid"]
    solver: str
    alpha: float
    batch_size: int | str
    learning_rate: str
    learning_rate_init: float
    max_iter: int
    shuffle: bool
    tol: float
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: int
    batch_norm: bool
    dropout: float
    n_bins: int | None
    scale: bool
    n_jobs: int | None
    random_state: Any

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        shuffle: bool = True,
        tol: float = 1e-4,
        verbose: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        batch_norm: bool = False,
        dropout: float = 0.0,
        n_bins: int | None = None,
        scale: bool = True,
        categorical: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._store_parameters(locals())

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's weights, of shape (inputs, units). The inputs are the design matrix's columns, then any bins."""
        return [layer.weights for layer in self._learned.state.network.layers]

    @property
    def intercepts_(self) -> list[Floats]:
        return [layer.biases for layer in self._learned.state.network.layers]

    @property
    def loss_curve_(self) -> list[float]:
        return [float(loss) for loss in self._learned.state.history.training]

    @property
    def loss_(self) -> float:
        return self.loss_curve_[-1]

    @property
    def n_iter_(self) -> int:
        return len(self._learned.state.history.training)

    def explain(self) -> Working:
        """Show the learning curve and, for a small network, a forward and a backward pass number by number."""
        return explain_network(self._learned.state, self.schema_, self._target)

    def explain_prediction(self, row: Any) -> Working:
        """Show a prediction's gradient with respect to each input and, for a small network, the forward pass."""
        return explain_forward_pass(self._learned.state, self._encode_row(row), self._target)

    def _counts_rows(self) -> bool:
        return False

    def _learn(self, training: Training) -> MLPFit:
        training = training.expand_frequency_weights()
        table, weights, n_classes = training.table, training.weights, len(training.target.labels)
        design = learn_design(
            table.values, table.schema.level_counts, weights, scale=self.scale, flag_missing=bool(self.n_bins)
        )
        inputs, encoding = matrix_of(table, design), None
        if self.n_bins:
            is_number = design.levels == VALUE
            if len(weights) * int(is_number.sum()) * self.n_bins > MAX_ADDED_CELLS:
                raise InputError("neural.too_many_bins", most=MAX_ADDED_CELLS)
            encoding = learn_encoding(inputs, is_number, weights, int(self.n_bins))
            inputs = encoding.inputs(inputs)
        shape = Architecture(
            (inputs.shape[1], *map(int, np.ravel(self.hidden_layer_sizes)), count_outputs(n_classes)),
            "logistic" if self.activation == "sigmoid" else self.activation,
            bool(self.batch_norm),
            bool(n_classes),
        )
        if shape.n_parameters > MAX_PARAMETERS:
            raise InputError("neural.too_large", count=shape.n_parameters, most=MAX_PARAMETERS)
        centre, scale = mean_and_deviation(training.y, weights) if self.scale and not n_classes else (0.0, 1.0)
        data = Dataset(inputs, (training.y - centre) / (scale or 1.0), weights)
        seed, is_held_out = seed_of(self.random_state), np.zeros(len(weights), bool)
        if self.early_stopping:
            is_held_out = training.relations.hold_out(training.y, self.validation_fraction, seed)
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                network, history = train(shape, data, is_held_out, self._solver_params(), seed)
        except OverflowError:
            raise InputError("neural.diverged") from None
        if not history.converged:
            warn(ConvergenceWarning("neural.not_converged", epochs=self.max_iter), stacklevel=3)
        return MLPFit(design, network, history, centre, scale, data.inputs[0].copy(), float(data.y[0]), encoding)

    def _solver_params(self) -> MLPParams:
        is_adam = self.solver == "adam"
        optimizer = OptimizerParams(
            is_adam,
            float(self.learning_rate_init),
            float(self.beta_1 if is_adam else self.momentum),
            bool(self.nesterovs_momentum),
            float(self.beta_2),
            float(self.epsilon),
        )
        return MLPParams(
            optimizer,
            alpha=float(self.alpha),
            dropout=float(self.dropout),
            batch_size=_DEFAULT_BATCH_SIZE if self.batch_size == "auto" else int(self.batch_size),
            shuffle=self.shuffle,
            max_epochs=int(self.max_iter),
            tolerance=self.tol,
            patience=int(self.n_iter_no_change),
            anneals=self.learning_rate == "cosine",
        )

    def _check_state(self, learned: Learned[MLPFit]) -> None:
        learned.state.check(learned.schema.level_counts, count_classes(learned))

    def _scores(self, table: Encoded) -> Floats:
        model = self._learned.state
        return model.network.scores(matrix_of(table, model.design), threads_of(self.n_jobs), model.inputs)


class MLPClassifier(_MLP, Classifier[MLPFit]):
    """A neural network of fully connected layers, trained by back-propagation in mini-batches.

    Parameters
    ----------
    hidden_layer_sizes : int or tuple of int
        The units in each hidden layer.
    activation : "relu", "logistic" (or "sigmoid"), "tanh" or "identity"
        The activation function of the hidden units.
    solver : "adam" or "sgd"
        The optimiser.
    alpha : float
        The L2 penalty: half of this times the summed squared weights is added to each batch's summed loss.
    batch_size : int or "auto"
        The maximum number of rows in a mini-batch. "auto" is 200.
    learning_rate : "constant" or "cosine"
        "cosine" warms up for a twentieth of `max_iter` epochs, and falls to 0 at their end. They are all run, unless
        `early_stopping` ends them.
    learning_rate_init : float
        The learning rate, or its peak.
    max_iter : int
        The maximum number of epochs, or passes over the rows.
    shuffle : bool
        Whether each epoch takes the rows in a new order.
    tol, n_iter_no_change : float, int
        Training stops when more than this many epochs in a row fail to lower the loss by `tol`.
    verbose : bool or int
        Has no effect. The loss of each epoch is in `loss_curve_`.
    momentum, nesterovs_momentum : float, bool
        For "sgd": the momentum coefficient, and whether it is Nesterov's.
    early_stopping, validation_fraction : bool, float
        Whether to hold out this share of the rows for early stopping, and keep the epoch of lowest loss on them.
    beta_1, beta_2, epsilon : float
        For "adam": the decay rates of the first and second moments, and the constant added to the denominator.
    batch_norm : bool
        Whether each hidden layer has batch normalisation.
    dropout : float
        The dropout rate: the share of hidden units that is set to 0 for each row in training.
    n_bins : int or None
        Piecewise-linear encoding: each number column also gives an input for each of this many quantile bins, and is
        itself clipped at three standard deviations. A column with missing cells gets an indicator of them.
    scale : bool
        Whether to standardise the number columns, and a target that is a number.
    categorical : names, positions or a mask
        Number columns to take as categories.
    n_jobs : int or None
        Threads for predicting. The default is all usable cores. No prediction depends on it.
    random_state : int, generator or None
        The seed.
    """

    def _predict_proba(self, table: Encoded) -> Floats:
        return probabilities(self._scores(table))


class MLPRegressor(_MLP, Regressor[MLPFit]):
    """A neural network for regression, trained on the squared error. The parameters are those of `MLPClassifier`."""

    def _predict(self, table: Encoded) -> Floats:
        model = self._learned.state
        return model.target_centre + model.target_scale * self._scores(table)[:, 0]
