"""Whatever an option is given, a command gives a result or one clear message."""

import itertools
import warnings

import pytest

import haogua as hg
from cases import mixed_table
from haogua.workflows.common.models import build_model, parse_settings

X, SCORE = mixed_table(40)
ATOMS = [
    *("", " ", "0", "1", "-1", "2.5", "41", "1e308", "1e-320", "nan", "inf", "²", "３", "9" * 30, "9" * 5000),
    *("工龄", "色泽", "入职", "y", "*", "^.*$", "{", "(" * 300, "\x1b[2J", "\udcff", "2020-02-30", "2021-01-01", "-"),
]
# Each {} takes an atom.
READING = [f"--{flag}={{}}" for flag in ("sheet", "encoding", "separator", "header", "missing", "decimal", "text")]
SHAPING = [
    *("--where={}", "--where=工龄>{}", "--where=[{}]={}", "--add={}={}", "--add=a=工龄/{}", "--add=a=LEFT(色泽,{})"),
    *("--add=a=ROUND(工龄,{})", "--add=a=入职-{}", "--add=a=CAST('{}'||色泽AS DATE)", "--keep={}", "--weight={}"),
    *("--join={}", "--join=log.csv:{}", "--join=log.csv --on={}", "--join=log.csv --on={}={}", "--numbers={}"),
    *("--join=log.csv --on=色泽 --before={}", "--join=log.csv --on=色泽 --before=入职={}", "--title={}"),
]
LINES = {
    "describe t.csv --json": SHAPING,
    "fit t.csv --target high --add high=y>0 --model logistic": [*SHAPING, "--cost=missed={},false_alarm={}"],
    "describe t.csv": [*READING, "--missing={}={}", "--target={}", "--output={}.html"],
    "prepare t.csv -o out.csv": [
        *("--outliers={}", "--outliers=mad:blank:{}", "--outliers=drop:{}", "--scale={}", "--scale=minmax:{},{}"),
        *("--bins={}=width:{}", "--bins=工龄=frequency:{}", "--bins=工龄={},{}", "--bins=工龄=width:{},{}"),
        *("--fill={}={}", "--fill-by={}", "--ratio={}/{}", "--product={}*{}", "--date-parts={}", "--column={}"),
        *("--max-row-missing={}", "--max-column-missing={}", "--hierarchy={}", "--using={}", "--by={}", "--time={}"),
        *("--time=入职 --every={}", "--time=入职 --every={}d", "--by=色泽 --time=入职 --cutoff={}"),
        *("--by=色泽 --summary={}={}", "--by=色泽 --summary={}=mean", "--target={} --bins=工龄=entropy"),
    ],
    "select t.csv --target y --method relief": ["--keep={}", "--set={}={}", "--drop={}", "--output={}.csv"],
    "cluster t.csv --k 2": ["--k={}", "--truth={}", "--set=n_init={}", "--method={}", "--output={}.csv"],
    "embed t.csv --method pca": ["--color={}", "--set=n_components={}", "--drop={}"],
    "fit t.csv --target y --model linear": [
        *(
            f"--{flag}={{}}"
            for flag in ("group", "time", "metric", "time-limit", "positive", "beta", "select", "output")
        ),
    ],
    "predict m.haogua t.csv": [
        "--interval={}",
        "--top={}",
        "--top={}%",
        "--where={}",
        "--join={}",
        "--output={}.xlsx",
        "--text={}",
    ],
    "evaluate m.haogua t.csv": ["--target={}", "--positive={}", "--weight={}", "--group={}", "--beta={}"],
    "export m.haogua -o m.sql": [
        *("--dialect={}", "--table={}", "--table={}.{}", "--id={}", "--check={}", "--check=t.csv --id={}"),
        *("--dialect=mysql --id={}", "--output={}", "--output={}.py", "--output={}.onnx"),
    ],
    "explain m.haogua t.csv": ["--row={}"],
}


def filled(form):
    for atoms in itertools.product(ATOMS, repeat=form.count("{}")):
        *fixed, last = form.split()
        yield [*fixed, last.format(*atoms)] if "{}" in last else [fixed[0].format(*atoms), last]


def write_inputs():
    table = X.with_columns(y=SCORE)
    table.write_csv("t.csv")
    table.reverse().write_csv("log.csv")
    hg.save(hg.LinearRegression().fit(X, table["y"]), "m.haogua")


@pytest.mark.parametrize("line", LINES)
def test_a_strange_option_is_refused_or_works(line, haogua, some):
    write_inputs()
    runs = [haogua(line, *words) for form in LINES[line] for words in some(filled(form), 2)]
    assert all(run.status == 0 or run.refusal.startswith("Error: ") for run in runs)


def test_a_strange_prior_is_refused_or_works(some):
    forms = [
        "{}={}",
        "{}=normal(0,{})",
        "工龄=normal({},{})",
        "工龄=uniform({},{})",
        "工龄=student_t({},0,{})",
        "工龄={}({})",
    ]
    forms += ["noise={}", "noise=inverse_gamma({},{})", "noise=half_cauchy({})", "色泽={}=laplace({},1)"]
    outcomes = set()
    for prior in some(itertools.chain(*map(filled, forms)), 400):
        try:
            with warnings.catch_warnings(action="ignore"):
                model = build_model("bayes", "regress", parse_settings(["n_draws=100", "max_draws=100"]), 0, prior)
                outcomes.add(len(model.fit(X, SCORE).predict(X)))
        except hg.HaoguaError as error:
            outcomes.add(bool(error.phrase.say("zh")))
    assert outcomes == {True, len(X)}


@pytest.mark.parametrize("prior", ["工龄=normal(1e30,1)", "noise=inverse_gamma(1e30,1)"])
def test_a_prior_beyond_all_reach_of_the_data_is_refused(prior):
    with warnings.catch_warnings(action="ignore"), pytest.raises(hg.HaoguaError, match="so far"):
        build_model("bayes", "regress", {}, 0, [prior]).fit(X, SCORE)
