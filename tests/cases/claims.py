"""What each judging sentence claims of the figures that it shows, and which sentences can't share a page."""

from haogua.display.blocks import Chart, Note, Section
from haogua.phrases import Phrase


def sentences_in(blocks):
    """Every phrase of the notes and captions, those inside other phrases too, by its key."""
    found = {}

    def visit(item):
        if isinstance(item, Phrase):
            found.setdefault(item.key, []).append(item)
            visit(list(item.fields.values()))
        elif isinstance(item, list | tuple):
            for each in item:
                visit(each)
        elif isinstance(item, Section | Note | Chart):
            visit(getattr(item, {Section: "blocks", Note: "text", Chart: "caption"}[type(item)]))

    visit(blocks)
    return found


class Figures:
    """A phrase's fields as a reader sees them, in both languages."""

    def __init__(self, phrase):
        self._phrase = phrase

    def __getattr__(self, name):
        text = Phrase("evaluation.sentences", first=self._phrase.fields[name], second="").say().strip()
        assert all(text in self._phrase.say(lang) for lang in ("en", "zh"))
        nudge = {"<": -1e-15, ">": 1e-13}.get(text[0], 0)
        return float(text.strip("<>%").replace(",", "")) + nudge


RANKING_WORDS = {"very_well": (0.9, 1.1), "well": (0.8, 0.9), "fairly_well": (0.7, 0.8), "a_little": (0.5, 0.7)}

CLAIMS = {
    "evaluation.likely": lambda it: it.low <= it.high,
    "evaluation.headline_rmse": lambda it: it.rmse >= it.baseline,
    "evaluation.headline_rmse_ahead": lambda it: it.rmse < it.baseline,
    "evaluation.headline_auc_ahead": lambda it: it.auc > it.baseline,
    "evaluation.answers_behind": lambda it: it.accuracy < it.baseline,
    "evaluation.answers_level": lambda it: it.accuracy >= it.baseline,
    "evaluation.headline_r2": lambda it: it.r2 > 0,
    "report.chances_off": lambda it: abs(it.said - it.true) >= 2.9,
    "report.numbers_lean": lambda it: it.said != it.true,
    "report.wrong_number": lambda it: it.actual != it.predicted,
    "reliance.span": lambda it: it.low < it.high,
    "reliance.weakest_class": lambda it: it.misses > 1.4 * it.overall,
    "reliance.weakest_number": lambda it: it.misses > 1.4 * it.overall,
    "auto.rival_behind": lambda it: it.gap > it.noise,
    "auto.rival_unclear": lambda it: 0 < it.gap <= it.noise,
    "auto.simpler_won": lambda it: it.gap <= it.noise,
    "auto.baseline_won": lambda it: it.gap <= it.noise,
    "auto.blend_won": lambda it: it.gap > it.noise and it.score != it.best_score,
    "auto.calibrated_won": lambda it: it.gap > it.noise and it.score != it.best_score,
    "auto.threshold_rare": lambda it: it.chance not in (0, 0.5, 1),
    "auto.threshold_suggested": lambda it: it.chance not in (0, 0.5, 1),
    "auto.row_reaches": lambda it: it.chance >= it.threshold,
    "auto.row_falls_short": lambda it: it.chance < it.threshold,
    "describe.outliers_found": lambda it: it.low < it.high and not it.low <= it.value <= it.high,
}

AHEAD = ("evaluation.standing_better", "evaluation.standing_ranks", "evaluation.standing_leak")
NOT_AHEAD = ("evaluation.standing_no_better", "evaluation.standing_mixed", "evaluation.standing_unproven")
NEVER_TOGETHER = [
    (AHEAD, ("reliance.unsure", "report.tree_neither", "report.kept_baseline")),
    (NOT_AHEAD, ("reliance.relies_most", "reliance.slight", "report.tree_will_do", "report.tree_worse")),
    (("evaluation.standing_no_better",), ("evaluation.headline_r2", "evaluation.headline_rmse_ahead")),
    (("evaluation.standing_better", "evaluation.standing_unproven"), ("evaluation.headline_rmse",)),
    (("report.gap_chance", "report.gap_unknown"), ("report.chances_off",)),
    (("report.no_mistakes",), ("report.numbers_lean", "reliance.weakest_number", "reliance.weakest_class")),
    (("reliance.nothing",), ("reliance.relies_most",)),
]


def checked(blocks):
    """Hold every sentence to its claim, and return them by key."""
    found = sentences_in(blocks)
    for key in found.keys() & CLAIMS.keys():
        for phrase in found[key]:
            assert CLAIMS[key](Figures(phrase)), phrase.say()
    for these, those in NEVER_TOGETHER:
        assert not (found.keys() & these and found.keys() & those), found.keys() & {*these, *those}
    _check_standing(found)
    _check_small_tree(found)
    return found


def _check_standing(found):
    for phrase in found.get("evaluation.headline_auc", []):
        low, high = RANKING_WORDS[phrase.fields["how"].key.partition(".")[2]]
        assert low <= Figures(phrase).auc < high, phrase.say()
    claims_a_lead = bool(found.keys() & {"evaluation.standing_better", "evaluation.standing_unproven"})
    for phrase in found.get("evaluation.headline_mae", [])[:1]:
        assert Figures(phrase).mae < Figures(phrase).baseline or not claims_a_lead, phrase.say()
    for phrase in found.get("evaluation.headline_accuracy", [])[:1]:
        is_ahead = Figures(phrase).accuracy > Figures(phrase).baseline
        assert is_ahead == claims_a_lead or "evaluation.standing_leak" in found, phrase.say()


def _check_small_tree(found):
    for metric, sign in ("accuracy", 1), ("auc", 1), ("mae", -1), ("rmse", -1):
        for phrase in found.get(f"report.tree_{metric}", []):
            it = Figures(phrase)
            given_up = (it.model - it.tree) * sign
            assert given_up > 0 or "report.tree_worse" not in found, phrase.say()
            assert given_up < 0 or "report.tree_better" not in found, phrase.say()
            assert given_up <= 0.11 * abs(it.model - it.baseline) or "report.tree_will_do" not in found, phrase.say()
