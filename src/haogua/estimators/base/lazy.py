"""Decorators for the methods that give one result a row, so that they return a lazy result for a Dask collection."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from haogua.distributed.extra import is_collection, require_extra

Method = TypeVar("Method", bound=Callable[..., Any])
Transformer = TypeVar("Transformer", bound=type[Any])


def lazy_on_dask(method: Method) -> Method:
    """Given a Dask collection, the method is applied to each partition when the result is computed."""
    name = method.__name__

    @wraps(method)
    def wrapper(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_collection(X):
            return method(self, X, *arguments, **options)
        require_extra()
        from haogua.distributed.predictions import lazily

        return lazily(lambda model, rows: getattr(model, name)(rows, *arguments, **options), self, X)

    return cast(Method, wrapper)


def lazy_transform_on_dask(cls: Transformer) -> Transformer:
    """Apply `lazy_on_dask` to a class's `transform`.

    scikit-learn wraps that method for `set_output` when the class is created, and its wrapper would compute the
    collection. A class decorator runs later, so ours is the outer one.
    """
    cls.transform = lazy_on_dask(cls.transform)
    return cls
