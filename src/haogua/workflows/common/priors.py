"""Priors written on a command line, such as `age=normal(500,100)`. They are parsed, and nothing is ever run."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import fields

from haogua.errors import InputError
from haogua.estimators.bayesian.priors import COEFFICIENT_PRIORS, NOISE_PRIORS, PRIORS, Prior

_NOISE = "noise"
_CALL = re.compile(r"([a-z_-]+)(?:\(([^()]*)\))?")


def parse_priors(texts: Sequence[str]) -> dict[str, object]:
    """Parse `--prior` options into the `priors` and `noise` parameters of `BayesianLinearRegression`.

    `noise=` takes a number or a prior of the noise. With any other prior it means a column of that name.
    """
    priors: dict[str, Prior] = {}
    parameters: dict[str, object] = {}
    for text in texts:
        # Cut at the last sign, since a one-hot term is named COL=LEVEL. A Chinese keyboard types full-width signs.
        cut = max(text.rfind("="), text.rfind("＝"))
        name, written = text[: max(cut, 0)].strip(), unicodedata.normalize("NFKC", text[cut + 1 :]).casefold()
        if not name:
            raise InputError("bayesian.bad_prior", text=text)
        prior = _parsed("".join(written.split()), text)
        is_noise = name == _NOISE and (isinstance(prior, float) or type(prior) in NOISE_PRIORS.values())
        if name in (parameters if is_noise else priors):
            raise InputError("bayesian.prior_twice", name=name)
        if is_noise:
            parameters[_NOISE] = prior
        elif isinstance(prior, Prior) and type(prior) in COEFFICIENT_PRIORS.values():
            priors[name] = prior
        else:
            raise InputError("bayesian.not_for_coefficient", text=text, known=list(map(_usage, COEFFICIENT_PRIORS)))
    return parameters | ({"priors": priors} if priors else {})


def _parsed(written: str, text: str) -> Prior | float:
    if not (call := _CALL.fullmatch(written)):
        return _number(written, text)
    tags = {tag.replace("_", ""): tag for tag in PRIORS}
    if (tag := tags.get(re.sub("[_-]", "", call[1]))) is None:
        raise InputError("bayesian.unknown_prior", name=call[1], known=list(map(_usage, PRIORS)))
    numbers = [_number(part, text) for part in call[2].split(",")] if call[2] else []
    # No parameter has a default: a scale of 1 would be a very informative prior in most tables' units.
    if len(numbers) != len(fields(PRIORS[tag])):
        raise InputError("bayesian.prior_usage", text=text, usage=_usage(tag))
    return PRIORS[tag](*numbers)


def _number(written: str, text: str) -> float:
    try:
        return float(written.replace("−", "-"))
    except ValueError:
        raise InputError("bayesian.bad_prior", text=text) from None


def _usage(tag: str) -> str:
    return f"{tag}({','.join(field.name for field in fields(PRIORS[tag]))})"
