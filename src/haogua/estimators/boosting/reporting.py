"""The `callback` and `verbose` parameters, which hear of each round."""

import logging
from collections.abc import Callable
from typing import Any

from haogua.algorithms.boosting.fit import RoundReport
from haogua.phrases import Phrase

_LOGGER = logging.getLogger("haogua.boosting")
_ROUNDS_PER_LINE = 10


def round_listener(callback: Callable[[RoundReport], Any] | None, verbose: int) -> Callable[[RoundReport], bool] | None:
    def on_round(report: RoundReport) -> bool:
        if verbose > 1 or (verbose and (report.round == 1 or report.round % _ROUNDS_PER_LINE == 0)):
            key = "boosting.log_training" if report.validation_score is None else "boosting.log_validation"
            log(Phrase(key, **report._asdict()))
        return bool(callback is not None and callback(report))

    return on_round if callback is not None or verbose else None


def log(message: Phrase) -> None:
    """`verbose` asks for the line, so it passes the logger's level, and goes to standard error if nothing is set up."""
    record = _LOGGER.makeRecord(_LOGGER.name, logging.INFO, __file__, 0, message.say(), (), None)
    (_LOGGER if _LOGGER.hasHandlers() else logging.StreamHandler()).handle(record)
