"""Every method that answers for rows answers lazily when the rows are a Dask collection."""

from abc import ABCMeta
from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import Any, TypeVar, cast

from haogua.distributed.extra import is_collection, require_extra

Method = TypeVar("Method", bound=Callable[..., Any])

_ROW_BY_ROW = ("predict", "decision_function", "transform", "inverse_transform", "score_samples", "contributions")


def lazy_on_dask(method: Method) -> Method:
    name = method.__name__

    @wraps(method)
    def answer(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_collection(X):
            return method(self, X, *arguments, **options)
        require_extra()
        from haogua.distributed.answers import lazily

        return lazily(lambda model, rows: getattr(model, name)(rows, *arguments, **options), self, X)

    return cast(Method, answer)


class LazyOnDask(ABCMeta):
    """Applies `lazy_on_dask` to a class's methods, but for those under `available_if`, which must name it themselves.

    It is a metaclass so as to come after the wrapper that `set_output` puts on `transform`, which would collect.
    """

    def __init__(cls, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for name, member in list(vars(cls).items()):
            if name.startswith(_ROW_BY_ROW) and isfunction(member):
                setattr(cls, name, lazy_on_dask(member))
