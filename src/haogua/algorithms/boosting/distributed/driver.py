"""The distributed backend of boosting, as the client sees it.

Each worker keeps some shards, with their raw scores. One worker is the leader: it sums all the workers' histograms and
finds the splits, so only finished trees come back to the client.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.boosting.backend import Run, Terms
from haogua.algorithms.boosting.distributed.batched_grower import Request
from haogua.algorithms.boosting.distributed.worker import Member
from haogua.algorithms.boosting.round_trees import Grove
from haogua.algorithms.boosting.validation_splits import Holding
from haogua.algorithms.data.distributed_quantiles import quantiles_by_group
from haogua.algorithms.runtime.worker_group import Ask, Crew, Result
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.distributed_binning import BinnedShard
from haogua.algorithms.tree.histogram.growing import Sapling

_call = operator.methodcaller


class SpreadRows:
    def __init__(self, crew: Crew[Member], bins: Binned, n_rows: int) -> None:
        self._crew, self.bins, self.n_rows = crew, bins, n_rows

    def each(self, function: Callable[[BinnedShard, int], Result]) -> list[Result]:
        return _in_row_order(self._crew.ask(_call("each", function)))

    def open(self, holdings: list[Holding], terms: Terms) -> list[Run]:
        self._crew.journal.clear()
        _tell(self._crew, _call("open", holdings, terms))
        return [_SpreadRun(self._crew, number, self.bins, terms) for number in range(len(holdings))]


class _SpreadRun:
    def __init__(self, crew: Crew[Member], number: int, bins: Binned, terms: Terms) -> None:
        self._crew, self._number = crew, number
        self.grove = Grove(bins, terms.loss.n_scores, terms.limits.max_leaves)

    def advance(self, steps: Floats, delta: float) -> Floats:
        n_nodes = max(1, int(self.grove.jobs["n_nodes"].max()))
        arguments = self._number, steps[:, :n_nodes].copy(), self.grove.jobs.copy(), delta
        return _total(_tell(self._crew, _call("advance", *arguments)))

    def grow(self) -> None:
        grove = self.grove
        grove.jobs[:], saplings, grove.gain_by_feature[:] = self._crew.lead(partial(_grow, self._number, grove.jobs))
        for room, sapling in zip(grove.saplings, saplings, strict=True):
            room.take_on(sapling)
        self._crew.journal.append(_call("retrace", self._number, saplings))

    def quantiles(self, quantile: float) -> Floats:
        found = np.full(self.grove.steps.shape[1], np.nan)
        n_nodes = max(1, int(self.grove.jobs["n_nodes"][0]))
        found[:n_nodes] = self._crew.lead(partial(_quantiles, _call("rank_residuals", self._number, n_nodes), quantile))
        return found

    def clipped_sums(self, centres: Floats, limit: float) -> Floats:
        return _total(self._crew.ask(_call("clipped_sums", self._number, centres, limit)))

    def error_quantile(self, quantile: float) -> float:
        rank = _call("rank_errors", self._number, self.grove.steps[0])
        return float(self._crew.lead(partial(_quantiles, rank, quantile))[0])

    def gradients(self) -> Floats:
        return np.hstack(_in_row_order(self._crew.ask(_call("gradients", self._number, self.grove.jobs))))


def _tell(crew: Crew[Member], change: Callable[[Member], Result]) -> list[Result]:
    results = crew.ask(change)
    crew.journal.append(change)
    return results


def _in_row_order(by_member: list[dict[int, Result]]) -> list[Result]:
    results = {first_row: result for own in by_member for first_row, result in own.items()}
    return [results[first_row] for first_row in sorted(results)]


def _total(by_member: list[dict[int, Floats]]) -> Floats:
    return np.asarray(np.sum(_in_row_order(by_member), axis=0))


def _grow(number: int, jobs: Records, leader: Member, ask: Ask[Member]) -> tuple[Records, list[Sapling], Floats]:
    grove, grower = leader.leading
    grove.jobs[:], grove.gain_by_feature[:] = jobs, 0.0
    saplings = []
    for score, (job, sapling) in enumerate(zip(grove.jobs, grove.saplings, strict=True)):
        exchange = partial(_exchange, ask, number, score, int(job["row_seed"]))
        draft_numbers = grower.grow(exchange, leader.terms.units, grove, score)
        saplings.append(sapling.head(job["n_nodes"], job["n_words"]))
        ask(_call("finish", number, score, saplings[-1].nodes, draft_numbers))
    return grove.jobs, saplings, grove.gain_by_feature


def _exchange(ask: Ask[Member], number: int, score: int, row_seed: int, request: Request) -> Integers:
    histograms: Integers = reduce(operator.iadd, ask(_call("follow", number, score, row_seed, request)))
    return histograms


def _quantiles(rank: Callable[[Member], Any], quantile: float, leader: Member, ask: Ask[Member]) -> Floats:
    weights = np.sum(ask(rank), axis=0)
    return quantiles_by_group(lambda keys: np.sum(ask(_call("weight_up_to", keys)), axis=0), weights, quantile)
