"""Keep a saved model, and its answers, for each kind that has none. Files of a released format are never replaced."""

import sys
from pathlib import Path

FOLDER = Path(__file__).parent
sys.path.insert(0, str(FOLDER.parent))

import haogua as hg  # noqa: E402
from cases import answers, build, mixed_table, target_for  # noqa: E402
from haogua.estimators.catalogue import CATALOGUE  # noqa: E402
from haogua.storage.model_file import FORMAT  # noqa: E402

folder = FOLDER / f"format_{FORMAT}"
folder.mkdir(exist_ok=True)
table, score = mixed_table(40)
if not (folder / "table.parquet").exists():
    table.head(12).write_parquet(folder / "table.parquet")
for kind in CATALOGUE:
    if not (folder / f"{kind}.haogua").exists():
        model = build(kind, n_estimators=3, hidden_layer_sizes=(4,))
        hg.save(model.fit(table, target_for(model, score)), folder / f"{kind}.haogua")
        answers(model, table.head(12)).write_parquet(folder / f"{kind}.parquet")
