"""The options and output paths of `embed` and `cluster`. It has no heavy import, so that `--help` is fast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from haogua.workflows.common.outputs import check_destination, check_pages, check_table_output

EMBEDDINGS = {
    "pca": "PCA",
    "lda": "LinearDiscriminantAnalysis",
    "mds": "MDS",
    "isomap": "Isomap",
    "lle": "LocallyLinearEmbedding",
    "eigenmaps": "LaplacianEigenmaps",
    "tsne": "TSNE",
}
CLUSTERERS = {
    "kmeans": "KMeans",
    "mixture": "GaussianMixture",
    "dbscan": "DBSCAN",
    "agglomerative": "AgglomerativeClustering",
}


@dataclass(frozen=True)
class Request:
    method: str
    aside: str | None = None
    """The column of `--color` or `--truth`, which the method doesn't see."""
    drop: tuple[str, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class Destinations:
    table: Path | None
    """None for standard output."""
    reports: tuple[Path, ...]
    model: Path | None
    unchosen: tuple[Path, ...]

    @property
    def paths(self) -> list[str]:
        return [str(path) for path in (self.table, *self.reports, self.model) if path is not None]

    def names(self) -> dict[str, object]:
        files = {"table_file": self.table, "report_file": self.reports[0], "model_file": self.model}
        named: dict[str, object] = {key: str(path) for key, path in files.items() if path is not None}
        return named | {"report_files": list(map(str, self.reports))}


def destinations_for(
    table: str, output: str | None, reports: Sequence[str], suffix: str, *, with_model: bool
) -> Destinations:
    """The page and the model go beside the table of results, which by default is the input's name with a suffix."""
    default = Path(f"{'table' if table == '-' else Path(table).stem}_{suffix}.csv")
    results = default if output in (None, "-") else Path(str(output))
    if output != "-":
        check_table_output(output or str(default), inputs=[table])
    page, model = results.with_suffix(".html"), results.with_suffix(".haogua") if with_model else None
    beside = (*([] if reports else [page]), *([model] if model else []))
    for path in beside:
        check_destination(str(path), inputs=[table])
    check_pages(reports, inputs=[table], others=[results, model])
    pages, unchosen = tuple(map(Path, reports)) or (page,), beside if output else (results, *beside)
    return Destinations(None if output == "-" else results, pages, model, unchosen)
