"""Print the share of a fit's CPU time that only the calling thread can do: `python -m benchmarks.serial_share`.

By Amdahl's law, that share bounds what more cores can gain. It is the calling thread's time outside the tasks of the
thread pool, under a profiler, which slows Python code and so overstates it.
"""

import cProfile
import pstats
import statistics
import time
from typing import Any

import haogua as hg
from benchmarks.data import Split, dense, flights
from benchmarks.ensembles import boosters


def serial_share(model: Any, data: Split) -> float:
    profile, start = cProfile.Profile(time.thread_time), time.process_time()
    profile.runcall(model.fit, data.X, data.y)
    total, calls = time.process_time() - start, pstats.Stats(profile).get_stats_profile()
    return (calls.total_tt - calls.func_profiles["run_next"].cumtime) / total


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
