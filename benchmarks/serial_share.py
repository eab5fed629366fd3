"""Print the share of a fit's CPU time that only the calling thread can do: `python -m benchmarks.serial_share`.

By Amdahl's law, that share bounds what more cores can gain. It is the calling thread's time outside the tasks of the
thread pool.
"""

import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import haogua as hg
from benchmarks.data import Split, dense, flights
from benchmarks.ensembles import boosters
from haogua.algorithms.runtime.threads import map_in_order


def serial_share(model: Any, data: Split) -> float:
    in_tasks = []

    def timed_map(task: Callable[[Any], Any], items: Iterable[Any], n_threads: int) -> Iterator[Any]:
        def timed(item: Any) -> Any:
            start, result = time.thread_time(), task(item)
            if n_threads > 1 and threading.current_thread() is threading.main_thread():
                in_tasks.append(time.thread_time() - start)
            return result

        return map_in_order(timed, items, n_threads)

    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("haogua.") and "map_in_order" in vars(module):
                patches.enter_context(patch.object(module, "map_in_order", timed_map))
        own, total = time.thread_time(), time.process_time()
        model.fit(data.X, data.y)
        return (time.thread_time() - own - sum(in_tasks)) / (time.process_time() - total)


def main() -> None:
    print("| Fit | On one thread |\n|---|---|")
    for name, data in {"dense": dense(), "flights": flights()}.items():
        fits = {
            "boosting, 100 trees of 63 leaves": boosters(data)["haogua"],
            "boosting, defaults": (hg.GradientBoostingClassifier(random_state=0), data),
            "forest, 100 full trees": (hg.RandomForestClassifier(random_state=0), data.head(100_000)),
        }
        for work, (model, rows) in fits.items():
            model.set_params(n_jobs=2).fit(rows.X, rows.y)
            share = statistics.median(serial_share(model, rows) for _ in range(3))
            print(f"| {work}; {name} {len(rows.y):,} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main()
