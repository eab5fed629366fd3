"""The outputs of `cluster`: an HTML page, a summary for the terminal, and the figures for `--json`."""

import numpy as np

from haogua.display.blocks import Block, Chart, Grid, GridColumn, Note, Section
from haogua.display.cells import say
from haogua.display.working import Working
from haogua.explain.base.points import colour_groups, named, scatter
from haogua.explain.cluster.base import cluster_name
from haogua.explain.cluster.scores import is_separated
from haogua.phrases import Language, Phrase
from haogua.workflows.unsupervised.cluster import ClusterProfile, Clusters
from haogua.workflows.unsupervised.common import titled

_NEARLY_ALL = 0.95


def cluster_page(found: Clusters) -> Working:
    own = found.model.explain()
    profiles = [Section(_heading(found, profile), _profile_blocks(profile)) for profile in found.profiles]
    sections = [
        Section(Phrase("segments.at_a_glance"), [*_overview(found), _picture(found)]),
        *([Section(Phrase("segments.what_sets_apart"), profiles)] if len(profiles) > 1 else []),
        Section(Phrase("segments.how_good"), [Note(Phrase("segments.how_judged")), *found.evaluation.scores]),
        found.read.section(found.request.seed),
        Section(Phrase("segments.working", method=own.title), own.blocks, folded=True),
    ]
    return Working(titled("segments.title", found.read), [*_opening(found), *sections])


def cluster_summary(found: Clusters) -> Working:
    blocks = [*_opening(found), *_overview(found), *found.evaluation.scores]
    return Working(titled("segments.title", found.read), blocks)


def cluster_figures(found: Clusters, lang: Language) -> dict[str, object]:
    clusters = [
        {
            "cluster": own.label,
            "rows": own.n_rows,
            "traits": [trait.say(lang) for trait in own.traits],
            "rule": own.rule and own.rule._asdict() | {"text": say(own.rule.text, lang)},
        }
        for own in found.profiles
    ]
    return {
        "method": found.request.method,
        "k": found.model.n_clusters_,
        "real_clusters": found.are_real,
        "noise": int(np.count_nonzero(found.model.labels_ < 0)),
        "metrics": found.evaluation.metrics,
        "clusters": clusters,
        **found.read.figures(lang),
    }


def _opening(found: Clusters) -> list[Block]:
    fit, count = found.evaluation.verdict, found.model.n_clusters_
    silhouette = found.evaluation.metrics["silhouette"]
    labels = found.model.labels_
    largest = float(np.bincount(labels[labels >= 0], minlength=1).max() / len(labels))
    if count > 1 and largest >= _NEARLY_ALL:
        blocks: list[Block] = [Note(Phrase("segments.one_holds_nearly_all", share=largest), "warning"), Note(fit)]
    elif found.are_real:
        key = "real_but_missed" if count < 2 else "real" if is_separated(silhouette) else "partly_real"
        blocks = [Note(Phrase(f"segments.{key}", fit=fit), "verdict")]
    else:
        doubt = Phrase("segments.too_few_to_tell" if found.are_real is None else "segments.not_real")
        if is_separated(silhouette):
            fit = Phrase("segments.no_proof", count=count, silhouette=silhouette)
        blocks = [Note(doubt, "warning"), Note(fit)]
    if found.model.learned_.state.choice:
        blocks.append(Note(Phrase("segments.k_chosen", count=count)))
    if (agreement := found.evaluation.metrics.get("adjusted_rand")) is not None:
        fields = {"column": found.request.aside, "purity": found.evaluation.metrics["purity"]}
        blocks.append(Note(Phrase("segments.against_truth", agreement=agreement, **fields)))
    return blocks


def _overview(found: Clusters) -> list[Block]:
    profiles, rules = found.profiles, [own.rule for own in found.profiles]
    columns = [
        named("cluster.cluster", [own.label for own in profiles]),
        named("projection.rows", [own.n_rows for own in profiles]),
        *_weighted_shares(found),
        named("segments.rule", [rule.text if rule else Phrase("segments.none") for rule in rules]),
        named("segments.coverage", [rule and rule.coverage for rule in rules], "percent"),
        named("segments.precision", [rule and rule.precision for rule in rules], "percent"),
    ]
    blocks: list[Block] = [Grid("clusters", Phrase("segments.rules"), columns)] if profiles else []
    if len(profiles) < found.model.n_clusters_:
        blocks.append(Note(Phrase("segments.largest_only", shown=len(profiles), total=found.model.n_clusters_)))
    return blocks


def _weighted_shares(found: Clusters) -> list[GridColumn]:
    if found.read.weights is None:
        return []
    weights, labels = found.read.weights.to_numpy(), found.model.labels_
    shares = [weights[labels == own.label].sum() / weights.sum() for own in found.profiles]
    return [named("shaping.weighted", shares, "percent")]


def _picture(found: Clusters) -> Chart:
    clusters = [cluster_name(label) for label in range(found.model.n_clusters_)]
    groups = colour_groups(found.model.labels_, clusters, cluster_name(-1))
    key = "segments.picture_shows_all" if np.isclose(found.share_shown, 1) else "segments.picture_shows"
    return scatter(Phrase("segments.picture"), found.coords, groups, Phrase(key, share=found.share_shown))


def _heading(found: Clusters, profile: ClusterProfile) -> Phrase:
    share = profile.n_rows / len(found.model.labels_)
    return Phrase("segments.heading", number=profile.label, rows=profile.n_rows, share=share)


def _profile_blocks(profile: ClusterProfile) -> list[Block]:
    rule = profile.rule
    summed_up = Phrase("segments.rule_is", **rule._asdict()) if rule else Phrase("segments.no_rule")
    traits = profile.traits or [Phrase("segments.no_traits")]
    return [Note(summed_up, "verdict" if rule else "plain"), *map(Note, traits)]
