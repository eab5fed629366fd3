"""The expressions of `--add`, with the meaning that polars gives them."""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

import sqlglot
from sqlglot import exp

from haogua.exporting import operations as op
from haogua.exporting.form import Constant, Input, Match, Node
from haogua.exporting.lowering import dates
from haogua.exporting.lowering.columns import Cell, Row, chosen_cell, coded_cell, number_cell, refusal, refused_cell
from haogua.tables.reading.shaping.record import AddedColumn

_MICROSECONDS = 86_400e6
_MAX_LOGARITHM = 708
_NOTHING = op.node_of(math.nan)


class Value(NamedTuple):
    kind: Literal["number", "truth", "date", "duration", "text", "null"]
    number: Node
    """A truth is 1 or 0, a date its days, and a duration its microseconds."""
    cell: Cell | None = None
    position: Callable[[tuple[str, ...]], Node] = lambda texts: _NOTHING
    """Of text: which of these it is exactly."""
    condition: Node | None = None
    """Of a truth: a shorter test that it is true."""

    @property
    def is_null(self) -> Node:
        return self.cell.is_missing if self.cell else op.missing(self.number)

    @property
    def holds(self) -> Node:
        return self.condition or op.apply("equal", self.number, 1)


class _UnknownError(Exception):
    pass


def added_cells(added: Sequence[AddedColumn], inputs: Sequence[Input], cells: Row) -> Row:
    known, made = {own.name: _of_input(own, cells[own.name]) for own in inputs if own.kind != "time"}, {}
    for column in added:
        respelled = {name: _respelled(known[name], own) for name, own in column.levels.items() if name in known}
        known[column.name], made[column.name] = _added(column, known | respelled)
    return made


def _of_input(own: Input, cell: Cell) -> Value:
    def position(texts: tuple[str, ...]) -> Node:
        return Match(texts, "exact", operands=(own,), has_gaps=True) if texts else _NOTHING

    if own.kind == "text":
        return Value("text", _NOTHING, cell=cell, position=position)
    if own.kind == "duration":
        return Value("duration", op.apply("round", op.multiply(cell.number, 1e6)))
    return Value("number" if own.kind == "number" else "truth" if own.kind == "boolean" else "date", cell.number)


def _respelled(text: Value, levels: tuple[str, ...]) -> Value:
    """A cell that matches one of the levels that the expression spells out is read as that level."""

    def position(texts: tuple[str, ...]) -> Node:
        places = [texts.index(level) if level in texts else math.nan for level in levels]
        return op.where(op.missing(code), text.position(texts), op.take(places, code))

    code = text.cell.code_in(levels) if text.cell else _NOTHING
    return text._replace(position=position)


def _added(column: AddedColumn, known: Mapping[str, Value]) -> tuple[Value, Cell]:
    """The value for later expressions, and the cell for the model."""
    try:
        value = _value(sqlglot.parse_one(column.expression), known)
    except (_UnknownError, sqlglot.errors.SqlglotError, RecursionError) as error:
        part = str(error) if isinstance(error, _UnknownError) else column.expression
        reason = refusal("export.expression", column=column.name, part=part)
        return Value("number", reason), refused_cell(reason)
    if value.kind == "duration":
        value = Value("number", op.divide(value.number, _MICROSECONDS))
    return value, value.cell or number_cell(value.number, is_boolean=value.kind == "truth")


def _value(tree: Any, known: Mapping[str, Value]) -> Value:
    def of(part: Any) -> Value:
        return Value("null", _NOTHING) if part is None else _value(part, known)

    match tree:
        case exp.Paren():
            return of(tree.this)
        case exp.Column():
            if tree.name not in known:
                raise _UnknownError(tree.sql())
            return known[tree.name]
        case exp.Null():
            return of(None)
        case exp.Boolean():
            return Value("truth", op.node_of(tree.this))
        case exp.Literal() if tree.is_string:
            cell = coded_cell(op.node_of(0), (tree.name,))
            return Value("text", _NOTHING, cell=cell, position=lambda texts: _position(tree.name, texts))
        case exp.Literal():
            return Value("number", _finite(op.node_of(float(tree.name)), tree))
        case exp.Case():
            result = of(tree.args.get("default"))
            for branch in reversed(tree.args["ifs"]):
                test = _compared(exp.EQ, of(tree.this), of(branch.this), tree) if tree.this else of(branch.this)
                result = _chosen(test.holds, of(branch.args["true"]), result, tree)
            return result
        case exp.If():
            return _chosen(of(tree.this).holds, of(tree.args["true"]), of(tree.args.get("false")), tree)
        case exp.Coalesce():
            return reduce(lambda one, other: _chosen(one.is_null, other, one, tree), map(of, tree.iter_expressions()))
        case exp.Nullif():
            first = of(tree.this)
            return _chosen(_compared(exp.EQ, first, of(tree.expression), tree).holds, of(None), first, tree)
        case exp.Least() | exp.Greatest():
            return reduce(lambda one, other: _extreme(one, other, tree), map(of, tree.iter_expressions()))
        case exp.And() | exp.Or():
            return _joined(isinstance(tree, exp.And), of(tree.this), of(tree.expression))
        case exp.Not() if (inner := of(tree.this)).kind == "truth":
            return Value("truth", op.subtract(1, inner.number))
        case exp.Is():
            own, other = of(tree.this), of(tree.expression)
            holds = own.is_null if other.kind == "null" else op.apply("equal", own.number, other.number)
            return Value("truth", op.where(holds, *((0, 1) if tree.args.get("negate") else (1, 0))))
        case exp.Between():
            own = of(tree.this)
            ends = (exp.GTE, "low"), (exp.LTE, "high")
            return _joined(True, *(_compared(kind, own, of(tree.args[end]), tree) for kind, end in ends))
        case exp.In() if tree.expressions:
            own, listed = of(tree.this), tree.expressions
            if own.cell and all(each.is_string for each in listed):
                return _is_among(own, tuple(dict.fromkeys(each.name for each in listed)))
            tests = [_compared(exp.EQ, own, of(each), tree) for each in listed]
            return reduce(lambda one, other: _joined(False, one, other), tests)
        case exp.EQ() | exp.NEQ() | exp.GT() | exp.GTE() | exp.LT() | exp.LTE():
            sides = [own.unnest() for own in tree.iter_expressions()]
            if any(isinstance(own, exp.Is | exp.Not | exp.In | exp.Between) for own in sides):
                raise _UnknownError(tree.sql())  # polars may have grouped it another way than SQLGlot
            return _compared(type(tree), of(tree.this), of(tree.expression), tree)
        case exp.Cast():
            return _cast(of(tree.this), tree)
    if type(tree) in _DATE_PARTS and (own := of(tree.this)).kind == "date":
        part = dates.date_part(_DATE_PARTS[type(tree)], own.number)
        return Value("number", op.modulo(part, 7) if isinstance(tree, exp.DayOfWeek) else part)
    if type(tree) not in _ARITHMETIC:
        raise _UnknownError(tree.sql())
    return _calculated(tree, list(map(of, tree.iter_expressions())))


def _position(text: str, texts: tuple[str, ...]) -> Node:
    return op.node_of(texts.index(text)) if text in texts else _NOTHING


def _truth(is_null: Node, condition: Node) -> Value:
    return Value("truth", op.where(is_null, math.nan, op.where(condition, 1, 0)), condition=condition)


def _is_among(text: Value, texts: tuple[str, ...]) -> Value:
    return _truth(text.is_null, op.apply("at_least", text.position(texts), 0))


def _as_date(value: Value, tree: Any) -> Value:
    if value.kind in ("date", "null"):
        return value
    try:
        since = dt.datetime.fromisoformat(_literal(value, tree) or "") - dt.datetime(1970, 1, 1)
    except (ValueError, TypeError):
        raise _UnknownError(tree.sql()) from None
    return Value("date", op.node_of(since / dt.timedelta(days=1)))


def _literal(value: Value, tree: Any) -> str | None:
    """The text that the value always is, if any."""
    texts = tuple(dict.fromkeys(own.name for own in tree.find_all(exp.Literal) if own.is_string))
    at = value.position(texts)
    return texts[int(at.value)] if isinstance(at, Constant) and not at.has_gaps else None


def _compared(kind: type, first: Value, second: Value, tree: Any) -> Value:
    if "date" in (first.kind, second.kind):
        first, second = _as_date(first, tree), _as_date(second, tree)
    if first.cell or second.cell:
        text, other = (second, first) if _literal(second, tree) is None else (first, second)
        if kind not in (exp.EQ, exp.NEQ) or (literal := _literal(other, tree)) is None:
            raise _UnknownError(tree.sql())
        equal = _is_among(text, (literal,))
    else:
        left, right = (second.number, first.number) if kind in (exp.LT, exp.LTE) else (first.number, second.number)
        operator: Any = "greater" if kind in (exp.GT, exp.LT) else "at_least" if kind in (exp.GTE, exp.LTE) else "equal"
        equal = _truth(op.either(op.missing(left), op.missing(right)), op.apply(operator, left, right))
    return Value("truth", op.subtract(1, equal.number)) if kind is exp.NEQ else equal


def _joined(is_and: bool, first: Value, second: Value) -> Value:
    """Three-valued logic: one false operand decides an AND, and one true an OR."""
    decides = op.either(*(op.apply("equal", own.number, not is_and) for own in (first, second)))
    others = op.where(op.either(first.is_null, second.is_null), math.nan, is_and)
    condition = (op.both if is_and else op.either)(first.holds, second.holds)
    return Value("truth", op.where(decides, not is_and, others), condition=condition)


def _chosen(condition: Node, then: Value, otherwise: Value, tree: Any) -> Value:
    kinds = {then.kind, otherwise.kind} - {"null"}
    if len(kinds) > 1 and kinds != {"number", "truth"}:
        raise _UnknownError(tree.sql())
    if kinds != {"text"}:
        return Value(min(kinds, default="null"), op.where(condition, then.number, otherwise.number))
    cell = chosen_cell(condition, *(own.cell or number_cell(_NOTHING) for own in (then, otherwise)))
    return Value(
        "text",
        _NOTHING,
        cell=cell,
        position=lambda texts: op.where(condition, then.position(texts), otherwise.position(texts)),
    )


def _extreme(first: Value, second: Value, tree: Any) -> Value:
    """NULL gives way to any number."""
    wins = _compared(exp.LT if isinstance(tree, exp.Least) else exp.GT, second, first, tree).holds
    return _chosen(op.either(first.is_null, wins), second, first, tree)


def _cast(value: Value, tree: Any) -> Value:
    if tree.to.is_type("date"):
        return Value("date", op.apply("floor", _as_date(value, tree).number))
    if value.kind == "text" and tree.to.is_type("varchar"):
        return value
    if value.kind == "text" or not tree.to.is_type("double", "bigint") or value.kind in ("date", "duration"):
        raise _UnknownError(tree.sql())
    return value._replace(kind="number") if tree.to.is_type("double") else Value("number", _truncated(value.number))


def _truncated(number: Node) -> Node:
    return op.where(op.apply("greater", 0, number), _ceiling(number), op.apply("floor", number))


def _ceiling(number: Node) -> Node:
    return op.multiply(-1, op.apply("floor", op.multiply(-1, number)))


def _sign(number: Node) -> Node:
    return op.where(op.apply("greater", number, 0), 1, op.where(op.apply("greater", 0, number), -1, number))


def _log(number: Node) -> Node:
    return op.apply("log", op.where(op.apply("greater", number, 0), number, math.nan))


def _rounded(number: Node, decimals: op.Operand = 0) -> Node:
    scale = op.apply("power", 10, decimals)
    return op.divide(op.apply("round", op.multiply(number, scale)), scale)


def _finite(number: Node, tree: Any) -> Node:
    if isinstance(number, Constant) and math.isinf(number.value):
        raise _UnknownError(tree.sql())
    return number


def _within_doubles(logarithm: Node, result: Callable[[Node], Node]) -> Node:
    """Missing where it would overflow, and 0 where it would underflow. Elsewhere `result` gets a true condition."""
    is_safe = op.apply("at_least", _MAX_LOGARITHM, op.apply("abs", logarithm))
    return op.where(op.apply("greater", -_MAX_LOGARITHM, logarithm), 0, result(is_safe))


def _power(base: Node, exponent: Node) -> Node:
    def result(is_safe: Node) -> Node:
        is_real = op.either(op.apply("greater", base, 0), op.apply("equal", op.apply("floor", exponent), exponent))
        is_known = op.both(is_safe, is_real)
        return op.where(is_known, op.apply("power", op.where(is_known, base, 1), exponent), math.nan)

    of_zero = op.where(op.apply("greater", exponent, 0), 0, op.where(op.apply("equal", exponent, 0), 1, math.nan))
    others = _within_doubles(op.multiply(exponent, _log(op.apply("abs", base))), result)
    return op.where(op.apply("equal", base, 0), of_zero, others)


def _remainder(number: Node, divisor: Node) -> Node:
    """C's fmod, which PostgreSQL lacks. Dekker's product gives what rounding takes from quotient times divisor."""

    def halves(own: Node) -> tuple[Node, Node]:
        scaled = op.multiply(2**27 + 1, own)
        return (high := op.subtract(scaled, op.subtract(scaled, own))), op.subtract(own, high)

    size, unit = op.apply("abs", number), op.apply("abs", divisor)
    product = op.multiply(quotient := op.apply("floor", op.ratio(size, unit)), unit)
    first, *others = (op.multiply(one, other) for one in halves(quotient) for other in halves(unit))
    rest = op.subtract(op.subtract(size, product), op.add(op.subtract(first, product), *others))
    return op.multiply(_sign(number), op.where(op.apply("greater", 0, rest), op.add(rest, unit), rest))


_DATE_PARTS: dict[type, Any] = {
    exp.Year: "year",
    exp.Quarter: "quarter",
    exp.Month: "month",
    exp.Day: "day",
    exp.DayOfWeek: "weekday",
    exp.Hour: "hour",
}
_ARITHMETIC: dict[type, Callable[..., Node]] = {
    exp.Add: op.add,
    exp.Sub: op.subtract,
    exp.Mul: op.multiply,
    exp.Div: op.ratio,
    exp.Mod: _remainder,
    exp.Neg: lambda own: op.multiply(-1, own),
    exp.Abs: lambda own: op.apply("abs", own),
    exp.Sign: _sign,
    exp.Floor: lambda own: op.apply("floor", own),
    exp.Ceil: _ceiling,
    exp.Round: _rounded,
    exp.Sqrt: lambda own: op.apply("sqrt", op.where(op.apply("greater", 0, own), math.nan, own)),
    exp.Exp: lambda own: _within_doubles(own, lambda safe: op.apply("exp", op.where(safe, own, math.nan))),
    exp.Ln: _log,
    exp.Log: lambda base, own: op.divide(_log(own), _log(base)),
    exp.Pow: _power,
}


def _calculated(tree: Any, operands: Sequence[Value]) -> Value:
    operation, numbers = _ARITHMETIC[type(tree)], [own.number for own in operands]
    kinds = {own.kind for own in operands} - {"number", "truth", "null"}
    if isinstance(tree, exp.Sub) and operands[0].kind == operands[1].kind == "date":
        return Value(
            "duration", op.subtract(*(op.apply("round", op.multiply(own.number, _MICROSECONDS)) for own in operands))
        )
    if kinds == {"duration"} and isinstance(tree, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Abs | exp.Neg):
        number = operation(*numbers)
        is_ratio = isinstance(tree, exp.Div) and operands[1].kind == "duration"
        return Value("number", number) if is_ratio else Value("duration", _truncated(number))
    if kinds:
        raise _UnknownError(tree.sql())
    return Value("number", _finite(operation(*numbers), tree))
