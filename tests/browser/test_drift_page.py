import numpy as np
import polars as pl
import pytest

import haogua as hg


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_drift_page_fits_a_phone_and_shows_names_as_text(open_page, lang):
    random, name = np.random.default_rng(0), "<b>城市</b>"
    X = pl.DataFrame({"a": random.normal(size=400), name: random.choice(["<i>x", "$y$", "z"], 400)})
    found = hg.drift(hg.Ridge().fit(X, X["a"]), X.filter(X[name] != "z"))
    page = open_page(found.to_html(lang), width=390)
    assert page.locator(".hg-chart").count() == 3
    assert name in page.locator("body").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
