import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haogua.algorithms.neural.network import Architecture, Dropout, backward, forward, loss_and_gradient
from haogua.algorithms.neural.optimizers import OptimizerParams, optimizer_step


@pytest.mark.parametrize("normalising", [None, "by the batch", "by fixed moments"])
@pytest.mark.parametrize("activation", ["relu", "logistic", "tanh", "identity"])
@settings(max_examples=6)
@given(seed=st.integers(0, 9999), n_classes=st.sampled_from([0, 2, 3]), dropout=st.sampled_from([0, 0.3]))
def test_gradients_equal_finite_differences(activation, normalising, seed, n_classes, dropout):
    random = np.random.default_rng(seed)
    hidden = random.integers(2, 5, random.integers(1, 3)).tolist()
    shape = Architecture((3, *hidden, 3 if n_classes == 3 else 1), activation, bool(normalising), bool(n_classes))
    parameters, inputs, weights = random.normal(size=shape.n_parameters), random.normal(size=(7, 3)), random.random(7)
    y = random.integers(n_classes, size=7) * 1.0 if n_classes else random.normal(size=7)
    fixed = [(random.normal(size=width), 1 + random.random(width)) for width in hidden]

    def run(flat):
        drops = Dropout(dropout, np.random.default_rng(seed)) if dropout else None
        cache = forward(
            shape, shape.layers_in(flat), inputs, fixed if normalising == "by fixed moments" else None, drops
        )
        losses, errors = loss_and_gradient(shape, cache.scores, y)
        return losses @ weights, cache, errors * weights[:, None]

    gradient = np.full_like(parameters, np.nan)
    backward(shape, shape.layers_in(parameters), *run(parameters)[1:], shape.layers_in(gradient))
    differences = [(run(parameters + h)[0] - run(parameters - h)[0]) / 2e-6 for h in 1e-6 * np.eye(len(parameters))]
    np.testing.assert_allclose(gradient, differences, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("is_adam", "is_nesterov"), [(True, False), (False, True), (False, False)])
def test_steps_follow_the_published_rules(is_adam, is_nesterov):
    random = np.random.default_rng(0)
    parameters, (velocities, squares) = random.normal(size=6).astype(np.float32), np.zeros((2, 6))
    expected, m, v = parameters.astype(float), 0, 0
    for step in range(1, 8):
        given_gradient = random.normal(size=6).astype(np.float32)
        g = given_gradient + 0.5 * expected * (np.arange(6) < 4)
        if is_adam:
            m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g**2
            expected -= 0.1 * m / (1 - 0.9**step) / np.sqrt(v / (1 - 0.99**step))
        else:
            m = 0.9 * m + g
            expected -= 0.1 * (g + 0.9 * m if is_nesterov else m)
        optimizer = OptimizerParams(is_adam, 0.1, 0.9, is_nesterov, 0.99, 1e-12)
        optimizer_step(optimizer, step, parameters, given_gradient, velocities, squares, 4, 0.5)
    np.testing.assert_allclose(parameters, expected, atol=1e-5)
