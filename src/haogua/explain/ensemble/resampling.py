"""Explains a `ResampledClassifier`: the class counts before and after resampling, and the classifier itself."""

from haogua.algorithms.arrays import Floats
from haogua.display.blocks import Block, Grid, Note, Section
from haogua.display.working import Working
from haogua.explain.preprocessing.transformers import column_of
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.target import Target


def explain_resampling(method: str, before: Floats, after: Floats, target: Target, inner: Working | None) -> Working:
    columns = [
        column_of("class", [level_text(label) for label in target.labels]),
        column_of("before", before),
        column_of("share_before", before / before.sum(), "percent"),
        column_of("after", after),
        column_of("share_after", after / after.sum(), "percent"),
    ]
    blocks: list[Block] = [
        Note(Phrase(f"preparation.by_{method}")),
        Grid("classes", Phrase("preparation.class_counts"), columns),
        Note(Phrase("preparation.shifted_probabilities")),
    ]
    if inner is not None:
        caution = Note(Phrase("preparation.inner_scores"), "warning")
        blocks.append(Section(inner.title, [caution, *inner.blocks]))
    return Working(Phrase("preparation.resampling"), blocks)
