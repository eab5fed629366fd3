"""The warning for a solver that stopped early. It isn't in errors.py, which must not import scikit-learn."""

from sklearn import exceptions

from haogua.errors import HaoguaWarning


class ConvergenceWarning(HaoguaWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """A solver stopped before it converged. A filter for scikit-learn's class of this name catches it too."""
