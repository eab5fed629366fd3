"""The whole query: a step (a common table expression) for each layer of working columns, then the outputs."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from haogua.errors import InputError
from haogua.exporting import operations as op
from haogua.exporting.form import Item, KernelSum, Median, Neighbours, Node, Product, Program, TreeSum
from haogua.exporting.header import header_lines
from haogua.exporting.sql.dialects import Dialect
from haogua.exporting.sql.expressions import NEW_LINE, Expressions
from haogua.exporting.sql.trees import fewest_bytes
from haogua.phrases import Language, Phrase

MAX_QUERY_BYTES = 16_000_000
"""MariaDB takes no longer statement by default, and the other databases need gigabytes to plan one."""
MAX_STEPS = 60
_COLUMNS_LEFT_FOR_THE_TABLE = 100
_FEWEST_BYTES_PER_WEIGHT = 20
_LONGEST_MYSQL_NAME = 64
_SLOW_TO_COMPILE = 20_000


class Query(NamedTuple):
    text: str
    notes: list[Phrase]


def write_sql(program: Program, dialect: Dialect, table: str, ids: Sequence[str], lang: Language) -> Query:
    """With `ids`, the query returns only those of the table's columns."""
    _check_blocks(program)
    names = [own.name for own in program.inputs_for("sql")] + [own.name for own in program.parts]
    _check_names(names, dialect)
    _check_names([own.name for own in (*program.parts, *program.outputs)], dialect)
    prefixes = (f"hg{'x' * length}" for length in count())
    prefix = next(own for own in prefixes if not any(name.lower().startswith(own) for name in [*names, *ids]))
    written = Expressions(program := _without_blocks(program), dialect, prefix)
    steps, helpers = written.steps, written.helpers
    if len(steps) > MAX_STEPS:
        raise InputError("export.too_many_steps", count=len(steps), most=MAX_STEPS)
    width, most = len(helpers) + len(names) + len(program.outputs), dialect.max_columns - _COLUMNS_LEFT_FOR_THE_TABLE
    if width > most:
        raise InputError("export.too_many_columns", count=width, most=most, database=dialect.title)

    kept, parts, notes = ["*"], [dialect.identifier(part.name) for part in program.parts], []
    if ids:
        kept = [("t." if dialect.name == "sqlite" else "") + dialect.identifier(name) for name in ids] + parts
    elif helpers and dialect.exclude:
        kept = [f"* {dialect.exclude} ({', '.join(helpers)})"]
    elif helpers and dialect.name == "postgres":  # whose `*` has no exceptions, but which has a value for a whole row
        steps[0][f"{prefix}0"], kept = f"{prefix}_rows", [f"({prefix}0).*", *parts]
    elif helpers:
        notes.append(Phrase("export.working_columns", database=dialect.title, prefix=prefix))
    source, bodies = _table_name(table, dialect), []
    for number, columns in enumerate(steps, 1):
        alias = f"{prefix}_rows" if dialect.name == "postgres" else "t"
        listed = ["*", *(f"{text} AS {name}" for name, text in columns.items())]
        bodies.append(
            f"{prefix}_step{number} AS (\n{_select(listed, source, alias, '  ')} {dialect.fence}".rstrip() + "\n)"
        )
        source = f"{prefix}_step{number}"
    outputs = [f"{written.output(own)} AS {dialect.identifier(own.name)}" for own in program.outputs]
    query = ("WITH " + ",\n".join(bodies) + "\n" if bodies else "") + _select(kept + outputs, source, "t") + ";\n"
    _check_size(len(query.encode()))
    if dialect.name == "postgres" and len(query) > _SLOW_TO_COMPILE:
        notes.append(Phrase("export.no_jit"))
    lines = header_lines(program, "sql", lang, [Phrase(f"export.needs_{dialect.name}"), *notes])
    comment = "".join(f"-- {line.replace('${', '$ {')}\n" for line in lines)
    return Query(f"{comment}\n{query}", notes)


def _select(columns: Sequence[str], source: str, alias: str, indent: str = "") -> str:
    listed = (NEW_LINE + f",{NEW_LINE}".join(columns)).replace(NEW_LINE, f"\n{indent}  ")
    return f"{indent}SELECT{listed}\n{indent}FROM {source} AS {alias}"


def _table_name(table: str, dialect: Dialect) -> str:
    """`sales.customers` is a table in a schema. Each part is quoted, so it is only ever a name."""
    if not all(parts := table.split(".")):
        raise InputError("export.bad_table", table=table)
    return ".".join(map(dialect.identifier, parts))


def _check_blocks(program: Program) -> None:
    size = 0
    for node in program.nodes():
        if isinstance(node, Neighbours | KernelSum):
            raise InputError("export.neighbours_in_sql" if isinstance(node, Neighbours) else "export.kernel_in_sql")
        if isinstance(node, TreeSum):
            size += fewest_bytes(node)
        elif isinstance(node, Product):
            size += _FEWEST_BYTES_PER_WEIGHT * int((node.weights != 0).sum())
        elif isinstance(node, Median):
            size += _FEWEST_BYTES_PER_WEIGHT * len(node.weights) ** 2
    _check_size(size)


def _check_size(size: int) -> None:
    if size > MAX_QUERY_BYTES:
        raise InputError("export.query_too_long", size=size / 1e6, most=MAX_QUERY_BYTES // 10**6)


def _check_names(names: Sequence[str], dialect: Dialect) -> None:
    def as_stored(name: str) -> str:
        return (
            (name.lower() if dialect.ignores_case_of_names else name)
            .encode(errors="replace")[: dialect.max_name_bytes]
            .decode(errors="ignore")
        )

    counts = Counter(map(as_stored, names))
    if alike := [name for name in names if counts[as_stored(name)] > 1]:
        raise InputError("export.names_alike", columns=alike, database=dialect.title)
    for name in names:
        is_beyond_mysql = len(name) > _LONGEST_MYSQL_NAME or name != name.strip() or max(name, default="") > "\uffff"
        if not name or (dialect.name == "mysql" and is_beyond_mysql):
            raise InputError("export.bad_name", column=name, database=dialect.title)


def _without_blocks(program: Program) -> Program:
    """Matrix products and medians as plain arithmetic."""

    def expanded(node: Node) -> Node:
        block = node.operands[0] if isinstance(node, Item) else None
        if isinstance(node, Item) and isinstance(block, Product):
            n_numbers, at = len(block.weights), node.index
            terms = list(map(op.multiply, block.weights[:, at].tolist(), block.operands[:n_numbers]))
            terms += [
                op.take(table[:, at].tolist(), row)
                for table, row in zip(block.tables, block.operands[n_numbers:], strict=True)
            ]
            return op.activated(block.activation, op.add(float(block.bias[at]), *terms))
        if isinstance(block, Median):
            return _median(block)
        return node

    return program.rewritten(expanded)


def _median(block: Median) -> Node:
    top, candidates = op.largest(block.operands), []
    for own in block.operands:
        pairs = zip(block.operands, block.weights.tolist(), strict=True)
        below = op.add(*(op.where(op.apply("at_least", own, other), weight, 0) for other, weight in pairs))
        candidates.append(op.where(op.apply("at_least", below, block.weights.sum() / 2), own, top))
    return op.smallest(candidates)
