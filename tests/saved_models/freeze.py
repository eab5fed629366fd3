"""Keep, for each kind and each variant that has none, a saved model and its answers, and each kind's layout.

With --unreleased, kinds whose layout changed or whose file is out of date are written anew. Once a format has been
released, its files are never replaced.
"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl

FOLDER = Path(__file__).parent
sys.path.insert(0, str(FOLDER.parent))

import haogua as hg  # noqa: E402
from cases import answers, build, mixed_table, target_for  # noqa: E402
from cases.saved_variants import VARIANTS, table_to_predict  # noqa: E402
from cases.stored_layout import current_layout  # noqa: E402
from haogua.estimators.catalogue import CATALOGUE  # noqa: E402
from haogua.storage.model_file import FORMAT  # noqa: E402


def is_current(path):
    """Whether the file opens, and would be written again as it is."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            hg.save(hg.load(path), again := Path(scratch, path.name))
            return again.read_bytes() == path.read_bytes()
    except hg.HaoguaError:
        return False


unreleased = sys.argv[1:] == ["--unreleased"]
folder = FOLDER / f"format_{FORMAT}"
folder.mkdir(exist_ok=True)
layout, layout_file = current_layout(), folder / "layout.json"
frozen = json.loads(layout_file.read_bytes()) if layout_file.exists() else layout
changed = {kind for kind in layout if frozen.get(kind) != layout[kind]}
table, score = mixed_table(40)
if not (folder / "table.parquet").exists():
    table.head(12).write_parquet(folder / "table.parquet")
for kind in CATALOGUE:
    path = folder / f"{kind}.haogua"
    if not path.exists() or (unreleased and (kind in changed or not is_current(path))):
        model = build(kind, n_estimators=3, hidden_layer_sizes=(4,))
        hg.save(model.fit(table, target_for(model, score)), path)
        answers(model, table.head(12)).write_parquet(path.with_suffix(".parquet"))
variants = FOLDER / f"format_{FORMAT}_variants"
variants.mkdir(exist_ok=True)
if not (variants / "table.parquet").exists():
    table_to_predict().write_parquet(variants / "table.parquet")
for name, fitted in VARIANTS.items():
    path = variants / f"{name}.haogua"
    if not path.exists() or (unreleased and not is_current(path)):
        hg.save(model := fitted(), path)
        answers(model, pl.read_parquet(variants / "table.parquet")).write_parquet(path.with_suffix(".parquet"))
kept = layout if unreleased else layout | frozen
layout_file.write_bytes(json.dumps(kept, indent=1, sort_keys=True).encode() + b"\n")
