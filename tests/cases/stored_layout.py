"""What a model file holds, as a path and a type for each value. Records' own names aren't in a file, so not here."""

import inspect
import sys
from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Literal, Union, get_args, get_origin

import numpy as np
from sklearn.base import BaseEstimator

from haogua.estimators.base.estimator import Learned
from haogua.estimators.bayesian.priors import PRIORS
from haogua.estimators.catalogue import CATALOGUE, class_of_kind
from haogua.storage.codec import resolved, stored_fields
from haogua.tables.reading.record import Reading


def current_layout():
    layout = {
        "(every model)": dict([*places("learned", Learned[None]), *places("reading", Reading)]),
        "(priors)": {tag: " ".join(field.name for field in fields(prior)) for tag, prior in PRIORS.items()},
    }
    for kind in CATALOGUE:
        estimator = class_of_kind(kind)
        names = sorted(set(inspect.signature(estimator).parameters) - {"n_jobs"})
        layout[kind] = {"parameters": " ".join(names), **dict(places("state", estimator.state_type))}
    return layout


def places(path, annotation, type_arguments=None, within=()):
    type_arguments = type_arguments or {}
    annotation = resolved(annotation, type_arguments)
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Literal:
        yield path, " | ".join(sorted(map(repr, arguments)))
    elif origin is np.ndarray:
        yield path, f"array of {items_of(get_args(arguments[1])[0], within[-1])}"
    elif origin in (Union, UnionType, tuple, list, dict):
        inner = [dict(places("", each, type_arguments, within)) for each in arguments if each is not Ellipsis]
        is_union, own = origin in (Union, UnionType), [each.pop("") for each in inner]
        is_list = origin is list or Ellipsis in arguments
        yield (
            path,
            " | ".join(sorted(own)) if is_union else f"{'list' if is_list else origin.__name__}[{', '.join(own)}]",
        )
        below = [each for each in inner if each]
        for number, each in enumerate(below):
            yield from ((f"{path}{f'#{number}' if len(below) > 1 else ''}{rest}", kind) for rest, kind in each.items())
    elif is_dataclass(origin):
        yield path, "record"
        known = [type_arguments.get(argument, argument) for argument in arguments]
        own_arguments = dict(zip(getattr(origin, "__parameters__", ()), known, strict=True))
        defaults = {
            field.name: field.default if field.default_factory is MISSING else field.default_factory()
            for field in fields(origin)
        }
        for name, field in stored_fields(origin).items() if origin not in within else ():
            stored = Literal[field.words] if field.words else field.annotation
            yield from places(f"{path}.{name}", stored, own_arguments, (*within, origin))
            if not field.is_required:  # which is what a file without the field means
                yield f"{path}.{name} (default)", repr(defaults[field.attribute])
    else:
        yield path, "model" if issubclass(origin, BaseEstimator) else origin.__name__


def items_of(item_type, record):
    """An annotation can't spell out an array's named fields. They are those that the record's module checks for."""
    if item_type is not np.void:
        return item_type.__name__
    known = vars(sys.modules[record.__module__]).values()
    return " or ".join(str(each.descr) for each in known if isinstance(each, np.dtype) and each.names)
