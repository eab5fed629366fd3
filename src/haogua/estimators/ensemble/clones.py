"""What bagging and AdaBoost share: their members are clones of one estimator."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from haogua.estimators.base.estimator import State
from haogua.estimators.base.members import keeps_sparse
from haogua.estimators.base.supervised import HoldsOutRows


class EnsembleOfClones(HoldsOutRows[State]):
    """As in scikit-learn, a fitted one is a sequence of its members."""

    _keeps_integers_apart = True
    _date_style = "calendar"

    estimator: Any

    @abstractmethod
    def _default_estimator(self) -> Any: ...

    @property
    @abstractmethod
    def estimators_(self) -> list[Any]: ...

    @property
    def estimator_(self) -> Any:
        """The estimator that the members are clones of."""
        _ = self._learned  # which raises if this is not fitted
        return self._template()

    @property
    def _keeps_sparse(self) -> bool:  # type: ignore[override]
        """If the members can't use a sparse table, it is made dense once for all of them."""
        return keeps_sparse(self.estimator)

    def _template(self) -> Any:
        return self._default_estimator() if self.estimator is None else self.estimator

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: int) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # or `if model:` would need a fitted one
