"""The whole query: a step (a common table expression) for each layer of working columns, then the outputs."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from haogua.errors import InputError
from haogua.exporting import operations as op
from haogua.exporting.form import Item, KernelSum, Median, Neighbours, Node, Product, Program, TreeSum
from haogua.exporting.header import header_lines, zone_notes
from haogua.exporting.sql.dialects import Dialect
from haogua.exporting.sql.expressions import NEW_LINE, Expressions
from haogua.exporting.sql.trees import fewest_bytes
from haogua.phrases import Language, Phrase

MAX_QUERY_BYTES = 16_000_000
"""MariaDB takes no longer statement by default, and the other databases need gigabytes to plan one."""
MAX_STEPS = 60
_ROWS = "hg_rows"
_MAX_ARGUMENTS = 100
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
    inputs, results = program.inputs_for("sql"), [own.name for own in (*program.parts, *program.outputs)]
    for names in [own.name for own in inputs], results, ids:
        _check_names(names, dialect)
    prefixes = (f"hg{'x' * length}" for length in count())
    prefix = next(own for own in prefixes if not any(column.name.lower().startswith(own) for column in inputs))
    written = Expressions(program := _without_blocks(program), dialect, prefix)
    texts = [*written.parts, *map(written.output, program.outputs)]
    outputs = [_named(text, dialect.identifier(name)) for text, name in zip(texts, results, strict=True)]
    steps = [[_named(text, name) for name, text in columns.items()] for columns in written.steps] or [[]]
    if len(steps) > MAX_STEPS:
        raise InputError("export.too_many_steps", count=len(steps), most=MAX_STEPS)
    if (width := sum(map(len, steps)) + len(outputs)) > (most := dialect.max_columns - _COLUMNS_LEFT_FOR_THE_TABLE):
        raise InputError("export.too_many_columns", count=width, most=most, database=dialect.title)

    source, notes = f"{_table_name(table, dialect)} AS {_ROWS}", []
    if ids:
        carried = [f"{dialect.column(name)} AS {prefix}id{at}" for at, name in enumerate(ids)]
        numbered = [f"{name}_1" if name in results else name for name in ids]
        kept = [f"{prefix}id{at} AS {dialect.identifier(name)}" for at, name in enumerate(numbered)]
        query = _in_steps([carried + steps[0], *steps[1:]], kept + outputs, source, prefix, dialect)
    elif dialect.whole_row:
        carried = [f"{dialect.whole_row[0].format(_ROWS)} AS {prefix}0"]
        kept = [dialect.whole_row[1].format(f"{prefix}0")]
        query = _in_steps([carried + steps[0], *steps[1:]], kept + outputs, source, prefix, dialect)
    elif dialect.name == "sqlite":
        query = _for_each_row(program, texts, steps, source, prefix, dialect)
    else:
        outputs = ["*", *(own for own in outputs if own not in written.parts)]
        query = _in_steps([["*", *steps[0]], *steps[1:]], outputs, source, prefix, dialect)
        notes.append(Phrase("export.working_columns", prefix=prefix))
    _check_size(len(query.encode()))
    notes += _notes(program, dialect, results, has_ids=bool(ids))
    if dialect.name == "postgres" and len(query) > _SLOW_TO_COMPILE:
        notes.append(Phrase("export.no_jit"))
    fence = [Phrase("export.fence", fence=dialect.fence)] if dialect.fence else []
    lines = header_lines(program, "sql", lang, [Phrase(f"export.needs_{dialect.name}"), *notes, *fence])
    comment = "".join(f"-- {line.replace('${', '$ {')}\n" for line in lines)
    return Query(f"{comment}\n{query};\n", notes)


def _in_steps(steps: list[list[str]], outputs: list[str], source: str | None, prefix: str, dialect: Dialect) -> str:
    bodies = []
    for number, columns in enumerate(steps, 1):
        select = _select(columns if number == 1 else ["*", *columns], source, "  ")
        bodies.append(f"{prefix}_step{number} AS (\n{select} {dialect.fence}".rstrip() + "\n)")
        source = f"{prefix}_step{number}"
    return "WITH " + ",\n".join(bodies) + f"\n{_select(outputs, source)}"


def _for_each_row(
    program: Program, texts: list[str], steps: list[list[str]], source: str, prefix: str, dialect: Dialect
) -> str:
    """SQLite has no value for a whole row, and no lateral join but that to a function such as JSON_EACH.

    So the steps are a subquery for one row, and its outputs come back in arrays. A join by row number would be
    simpler, but some versions plan it as a nested loop. QUOTE keeps the digits of a double that JSON would drop.
    """
    packed, unpacked = list[list[str]](), [f"{_ROWS}.*"]
    outputs = [*(part._replace(is_whole=True) for part in program.parts), *program.outputs]
    for at, (text, output) in enumerate(zip(texts, outputs, strict=True)):
        group, place = divmod(at, _MAX_ARGUMENTS)
        packed += [] if place else [[]]
        packed[-1].append(text if output.labels or output.is_whole else f"JSON(QUOTE({text}))")
        unpacked.append(f"JSON_EXTRACT({prefix}.value, '$[{group}][{place}]') AS {dialect.identifier(output.name)}")
    arrays = ", ".join(f"JSON_ARRAY({NEW_LINE}  {f',{NEW_LINE}  '.join(own)}{NEW_LINE})" for own in packed)
    row = _in_steps([steps[0] or ["1"], *steps[1:]], [f"JSON_ARRAY(JSON_ARRAY({arrays}))"], None, prefix, dialect)
    return _select(unpacked, f"{source}, JSON_EACH((\n\n{row}\n\n)) AS {prefix}")


def _notes(program: Program, dialect: Dialect, results: Sequence[str], *, has_ids: bool) -> list[Phrase]:
    notes = [] if dialect.local_time else zone_notes(program.inputs_for("sql"))
    if not has_ids and (taken := [own.name for own in program.inputs if own.name in results]):
        notes.append(Phrase("export.names_twice", columns=taken))
    if most := dialect.max_name_bytes:
        cut = [name for name in results if len(name.encode()) > most]
        notes += [Phrase("export.names_cut", columns=cut, most=most, database=dialect.title)] if cut else []
    return notes


def _named(text: str, name: str) -> str:
    return name if text == name else f"{text} AS {name}"


def _select(columns: Sequence[str], source: str | None, indent: str = "") -> str:
    listed = (NEW_LINE + f",{NEW_LINE}".join(columns)).replace(NEW_LINE, f"\n{indent}  ")
    return f"{indent}SELECT{listed}" + (f"\n{indent}FROM {source}" if source else "")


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
