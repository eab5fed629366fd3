"""`haogua regress`."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import Option

from haogua.cli.console import Console
from haogua.cli.options import AsJson, Drop, Table, Title
from haogua.errors import InputError
from haogua.files import written_together
from haogua.phrases import Phrase
from haogua.tables.reading.record import ReadOptions
from haogua.workflows.common.outputs import check_pages


def _option(name: str, metavar: str | None = None) -> Any:
    return Option(f"--{name}", metavar=metavar, help=f"regress.{name}_help")


def regress(
    table: Table,
    target: Annotated[str, _option("target", "COL")],
    family: Annotated[
        Literal["linear", "logistic", "multinomial", "ordinal", "poisson"] | None,
        _option("family", "linear|logistic|multinomial|ordinal|poisson"),
    ] = None,
    positive: Annotated[list[str] | None, _option("positive", "LEVEL")] = None,
    reference: Annotated[list[str] | None, _option("reference", "COL=LEVEL")] = None,
    interaction: Annotated[list[str] | None, _option("interaction", "A*B")] = None,
    categorical: Annotated[list[str] | None, _option("categorical", "COL")] = None,
    order: Annotated[list[str] | None, _option("order", "COL=A,B,C")] = None,
    per: Annotated[list[str] | None, _option("per", "COL=NUMBER")] = None,
    label: Annotated[list[str] | None, _option("label", "NAME=TEXT")] = None,
    drop: Drop = None,
    exposure: Annotated[str | None, _option("exposure", "COL")] = None,
    group: Annotated[list[str] | None, _option("group", "COL")] = None,
    frequency: Annotated[str | None, _option("frequency", "COL")] = None,
    errors: Annotated[Literal["classical", "robust", "hc3"] | None, _option("errors", "classical|robust|hc3")] = None,
    robust: Annotated[bool, _option("robust")] = False,
    firth: Annotated[bool, _option("firth")] = False,
    reports: Annotated[
        list[str] | None, Option("-o", "--output", "--report", metavar="FILE", help="regress.output_help")
    ] = None,
    title: Title = None,
    as_json: AsJson = False,
    *,
    console: Console,
    options: ReadOptions,
) -> None:
    check_pages(reports or (), inputs=[table])
    if group and len(group) > 1:
        raise InputError("regress.several_groups")

    from haogua.workflows.regress.regress import read_for_regression, regress_table
    from haogua.workflows.regress.specification import Specification

    spec = Specification(
        target,
        family,
        positive or (),
        interactions=interaction or (),
        categorical=categorical or (),
        labels=dict(map(_label, label or ())),
        keep=options.keep,
        drop=drop or (),
        exposure=exposure,
        group=group[0] if group else None,
        weight=options.weight,
        frequency=frequency,
        errors=errors or ("robust" if robust else None),
        firth=firth,
    )
    with console.progress(Phrase("regress.fitting")):
        loaded = read_for_regression(table, spec, options)
        columns = loaded.frame.columns
        references = dict(_assignment(text, columns, "--reference", "COL=LEVEL") for text in reference or ())
        steps = dict(_assignment(text, columns, "--per", "COL=NUMBER") for text in per or ())
        spec = replace(spec, reference=references, per=steps, order=_orders(order or [], columns))
        working = regress_table(loaded, spec).with_title(title)
        with written_together():
            for path in reports or ():
                working.save(path, console.lang)
    console.deliver(working, None, as_json)
    if reports:
        console.tell(Phrase("command.wrote_page", path=reports))


def _assignment(text: str, columns: list[str], option: str, form: str) -> tuple[str, str]:
    """Split `COL=VALUE`, where either may itself hold an equals sign."""
    if "=" not in text:
        raise InputError("regress.needs_equals", option=option, form=form, text=text)
    name = max((name for name in columns if text.startswith(f"{name}=")), key=len, default=text.partition("=")[0])
    return name, text[len(name) + 1 :]


def _orders(texts: list[str], columns: list[str]) -> dict[str, list[str]]:
    """A level with a comma in it is given in an --order of its own."""
    orders: dict[str, list[str]] = {}
    for name, levels in (_assignment(text, columns, "--order", "COL=A,B,C") for text in texts):
        orders.setdefault(name, []).extend([levels, *re.split("[,，]", levels)])
    return orders


def _label(text: str) -> tuple[str, str]:
    """Split at the last equals sign that isn't part of <= or >=."""
    if not (found := re.fullmatch(r"(.+)(?<![<>])=(.+)", text, re.DOTALL)):
        raise InputError("regress.needs_equals", option="--label", form="NAME=TEXT", text=text)
    return found[1], found[2]
