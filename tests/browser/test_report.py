import numpy as np
import polars as pl
import pytest

from cases.remarks import WORDS, remarks
from haogua import datasets
from haogua.phrases import Phrase
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.fit.report import fit_report
from haogua.workflows.fit.run import fit

MARKUP = "<img src=x onerror=alert(1)>"


def unfolded(page):
    for heading in page.locator(".hg-working > details > summary").all()[:-2]:  # all but the working and the code
        heading.click()
    return page


def report_on(table, target, folder):
    table.write_csv(folder / "table.csv")
    return fit_report(fit(folder / "table.csv", Recipe(target, "forest", {"n_estimators": 20})))


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    return report_on(datasets.load("penguins"), "sex", tmp_path_factory.mktemp("report"))


@pytest.mark.parametrize(
    ("lang", "verdict", "inside"), [("en", "clearly beats", "Inside the model"), ("zh", "明显胜过", "模型内部")]
)
def test_the_first_screen_tells_how_good_and_why(open_page, two_classes, lang, verdict, inside):
    page = open_page(two_classes.to_html(lang))
    drivers = page.locator(".hg-grid", has_text=Phrase("reliance.drivers").say(lang))
    assert drivers.bounding_box()["y"] < 300
    assert page.locator("figure", has_text=Phrase("gains.chart").say(lang)).bounding_box()["y"] < 750
    assert two_classes["reliance"]["column"][0] in drivers.inner_text()
    assert f"{two_classes['metrics']['model'][0]:.1%}" in page.get_by_text(verdict).inner_text()
    assert page.locator(".hg-grid:visible").count() == 1
    for title in ("mistakes", "simpler"):
        page.locator("summary", has_text=Phrase(f"report.{title}").say(lang)).click()
    shown = page.locator("figure svg:visible").count()
    for title in ("roc", "precision_recall"):
        assert page.locator("figcaption", has_text=Phrase(f"evaluation.{title}").say(lang)).is_visible()
    for title in ("calibration", "small_tree"):
        assert page.locator("figcaption", has_text=Phrase(f"report.{title}").say(lang)).is_visible()
    page.locator("summary", has_text=inside).click()
    assert page.locator("figure svg:visible").count() > shown


def test_printing_opens_what_is_folded(open_page, two_classes):
    page = open_page(two_classes.to_html())
    is_shown = "code => code.checkVisibility()"
    assert not page.locator(".hg-code").evaluate(is_shown)
    page.emulate_media(media="print")
    assert page.locator(".hg-code").evaluate(is_shown)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_tables_of_scores_fit_a_phone_without_scrolling(open_page, two_classes, lang):
    tables = unfolded(open_page(two_classes.to_html(lang), width=390)).locator(".hg-grid .hg-scroll:visible")
    assert tables.count() > 2
    assert tables.evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length") == 0


def test_many_classes_fit_a_phone(open_page, tmp_path):
    random = np.random.default_rng(0)
    codes = np.arange(520) % 26
    table = pl.DataFrame({"x": codes + random.normal(0, 0.4, 520), "letter": [chr(65 + code) for code in codes]})
    report = report_on(table, "letter", tmp_path)
    page = unfolded(open_page(report.to_html(), width=390))
    page.locator("summary", has_text="Every class").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.get_by_text("The commonest mistakes").is_visible()
    assert all(abs(ord(actual) - ord(predicted)) == 1 for actual, predicted, _ in report["confusions"].rows())


def test_a_regression_on_noise_says_so_and_users_text_stays_text(open_page, tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 80))
    table = pl.DataFrame({MARKUP: values[0], f"y {MARKUP}": values[1]})
    page = unfolded(open_page(report_on(table, f"y {MARKUP}", tmp_path).to_html()))
    assert MARKUP in page.locator("h1").inner_text()
    assert page.locator("img").count() == 0
    assert page.get_by_text("does no better than a guess").is_visible()
    assert page.locator("figure", has_text="Predicted against actual").is_visible()


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_words_of_free_text_are_shown_as_text_on_a_phone(open_page, tmp_path, lang):
    X, score = remarks(200, lang)
    table = X.with_columns(pl.col("remark") + MARKUP, y=score).rename({"remark": MARKUP})
    page = unfolded(open_page(report_on(table, "y", tmp_path).to_html(lang), width=390))
    words = page.locator(".hg-grid", has_text=Phrase("text.words").say(lang))
    assert all(word in words.inner_text() for word in WORDS[lang][0])
    assert words.locator(".hg-scroll").evaluate("each => each.scrollWidth <= each.clientWidth")
    assert page.locator("img").count() == 0
