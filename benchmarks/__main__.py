"""Print each workload's speed against the fastest peer. Run it with nothing else running."""

import argparse
import pkgutil
from importlib import import_module

from benchmarks import rows
from benchmarks.harness import report


def main() -> None:
    families = [module.name for module in pkgutil.iter_modules(rows.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(families)}; all by default")
    parser.add_argument("--only", default="", help="run the rows whose name contains this")
    parser.add_argument("--repeats", type=int, default=3, help="the median of this many runs counts")
    parser.add_argument("--alone", action="store_true", help="time haogua without its peers")
    options = parser.parse_args()
    for family in options.families or families:
        for row in import_module(f"benchmarks.rows.{family}").ROWS:
            if options.only in row.name:
                print(report(row, options.repeats, peers=not options.alone), flush=True)


main()
