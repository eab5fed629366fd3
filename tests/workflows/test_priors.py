import pytest

import haogua as hg
from haogua.workflows.common.priors import parse_priors


@pytest.mark.parametrize(
    ("texts", "parameters"),
    [
        ([], {}),
        (["工龄=normal(500,100)"], {"priors": {"工龄": hg.Normal(500, 100)}}),
        (["工龄＝Normal（５００， 1e2）"], {"priors": {"工龄": hg.Normal(500, 100)}}),
        (
            ["色泽=青绿=student-t(3,-1,.5)", "a b = flat"],
            {"priors": {"色泽=青绿": hg.StudentT(3, -1, 0.5), "a b": hg.Flat()}},
        ),
        (["noise=2.5"], {"noise": 2.5}),
        (["noise=HalfCauchy(3)", "noise=laplace(0,1)"], {"noise": hg.HalfCauchy(3), "priors": {"noise": hg.Laplace()}}),
    ],
)
def test_texts_become_parameters(texts, parameters):
    assert parse_priors(texts) == parameters


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["normal(0,1)"], "Cannot read"),
        (["x="], "Cannot read"),
        (["x=normal(1+1,2)"], "Cannot read"),
        (["x=normal(abs(1),2)"], "Cannot read"),
        (["x=gauss(0,1)"], r"choices are normal\(loc,scale\)"),
        (["x=normal(500)"], r"Write normal\(loc,scale\)"),
        (["x=normal(2,000,100)"], "thousands"),
        (["x=normal(0,-1)"], "positive"),
        (["x=normal(nan,1)"], "finite"),
        (["x=half_normal(1)"], "for noise="),
        (["x=5"], "for noise="),
        (["x=flat", "x=flat"], "two priors"),
    ],
)
def test_anything_else_is_refused_with_the_cure(texts, message):
    with pytest.raises(hg.InputError, match=message):
        parse_priors(texts)
