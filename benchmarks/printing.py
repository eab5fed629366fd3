"""Results as lines to read while the benchmarks run, and as the Markdown tables of docs/performance.md."""

from collections.abc import Sequence
from importlib.metadata import packages_distributions, version

from benchmarks.harness import Result

_MODULES = {
    "LightGBM": "lightgbm",
    "oneDAL": "sklearnex",
    "openTSNE": "openTSNE",
    "scikit-learn": "sklearn",
    "SciPy": "scipy",
    "skrebate": "skrebate",
    "XGBoost": "xgboost",
}
_SPEED = ["Work", "haogua", "Fastest peer", "Ratio", "Goal", "Quality: haogua, peer", "Extra MB: haogua, peer"]


def details(result: Result) -> str:
    row = result.row
    lines = [f"{row.name}: {_verdict(result)}" if result.peer else row.name]
    for name, own in result.figures.items():
        memory = "" if own.megabytes is None else f"{own.megabytes:9.1f} MB"
        quality = "" if own.quality is None else f"   {row.measure} {own.quality:.4f}"
        lines.append(f"    {name:24}{duration(own.seconds):>10}{memory}{quality}")
    return "\n".join(lines)


def tables(results: Sequence[Result]) -> str:
    distributions = packages_distributions()
    speeds = [_speed_cells(result, distributions) for result in results if not result.row.cost]
    costs = [
        [result.row.name, duration(result.figures["haogua"].seconds), _ratio(result), f"{result.row.goal:g}"]
        for result in results
        if result.row.cost
    ]
    parts = [(_SPEED, speeds), (["Command", "Time", "Units", "Goal"], costs)]
    return "\n\n".join(markdown(header, rows) for header, rows in parts if rows)


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def size(megabytes: float | None) -> str:
    return "" if megabytes is None else "<1" if megabytes < 1 else f"{megabytes:,.0f}"


def _verdict(result: Result) -> str:
    row = result.row
    outcome = "reaches goal" if result.reaches(row.goal) else "reaches first"
    if not result.reaches(row.first):
        outcome = "misses first" if result.has_equal_quality else "doesn't count: quality is lower"
    return f"{result.ratio:.2f} against {result.peer} (first {row.first:g}, goal {row.goal:g}): {outcome}"


def _ratio(result: Result) -> str:
    text = f"{result.ratio:.{2 if result.ratio < 10 else 0}f}"
    if result.reaches(result.row.goal):
        return text
    return f"**{text}**" if result.has_equal_quality else f"**{text}, at lower quality**"


def _speed_cells(result: Result, distributions: dict[str, list[str]]) -> list[str]:
    row, ours, theirs = result.row, result.figures["haogua"], result.figures[result.peer]
    library = result.peer.split()[0].rstrip(",")  # a variant's name follows the library's
    peer = result.peer.replace(library, f"{library} {version(distributions[_MODULES[library]][0])}")
    quality = "" if ours.quality is None else f"{row.measure} {ours.quality:#.4g}, {theirs.quality:#.4g}"
    memory = "" if ours.megabytes is None else f"{size(ours.megabytes)}, {size(theirs.megabytes)}"
    return [row.name, duration(ours.seconds), peer, _ratio(result), f"{row.goal:g}", quality, memory]
