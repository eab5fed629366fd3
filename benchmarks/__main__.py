"""Print each workload's speed and memory beside its peers', then the tables of the docs. Run it on a quiet machine."""

import argparse
import pkgutil
from importlib import import_module

from benchmarks import rows
from benchmarks.harness import measure
from benchmarks.printing import details, tables


def main() -> None:
    families = [module.name for module in pkgutil.iter_modules(rows.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(families)}; all by default")
    parser.add_argument("--only", default="", help="run the rows whose name contains this")
    parser.add_argument("--repeats", type=int, default=3, help="the median of this many runs counts")
    parser.add_argument("--alone", action="store_true", help="time haogua without its peers")
    options = parser.parse_args()
    results = []
    for family in options.families or families:
        for row in import_module(f"benchmarks.rows.{family}").ROWS:
            if options.only in row.name:
                results.append(measure(row, options.repeats, peers=not options.alone))
                print(details(results[-1]), flush=True)
    if not options.alone:
        print(f"\n{tables(results)}")


main()
