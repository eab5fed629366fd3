"""Each node as an SQL expression. One that is used often, or nested deeply, becomes a column of a step."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from haogua.errors import InputError
from haogua.exporting.form import (
    Apply,
    Bin,
    Constant,
    Input,
    Item,
    Label,
    Lookup,
    Match,
    Node,
    Output,
    Program,
    TreeSum,
)
from haogua.exporting.spellings import keys_of
from haogua.exporting.sql.dialects import Dialect, is_plain_integer
from haogua.exporting.sql.levels import folding_for
from haogua.exporting.sql.trees import tree_terms

NEW_LINE = "\0"
"""Stands for a line break until the query is indented, which must not touch those in users' text."""

# Functions take at most 127 arguments in SQLite, and every database limits how deep a chain of + may be.
_TERMS_PER_GROUP = 100
_MAX_DEPTH = 6
_MAX_NAME_TO_REPEAT = 50
_TRUTH_WORDS = (("yes", "no"), ("y", "n"), ("t", "f"))
_MAX_REPEATED_TEXT = 250
_CONDITION, _SUM, _PRODUCT, _ATOM = range(4)
_INFIX = {"add": ("+", _SUM), "subtract": ("-", _SUM), "multiply": ("*", _PRODUCT), "divide": ("/", _PRODUCT)}
_COMPARISONS = {"greater": ">", "at_least": ">=", "equal": "="}
_FUNCTIONS = {
    "max": "GREATEST",
    "min": "LEAST",
    "fill": "COALESCE",
    "blank": "NULLIF",
    "log": "LN",
    "square": "POWER({}, 2)",
}


class Sql(NamedTuple):
    text: str
    step: int = 0
    """The last step whose columns it reads."""
    depth: int = 0
    binding: int = _ATOM
    may_be_integer: bool = False
    """If so, dividing would drop digits, and multiplying could overflow."""

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def _of(text: str, parts: Sequence[Sql], binding: int = _ATOM, *, may_be_integer: bool = False) -> Sql:
    return Sql(text, max(own.step for own in parts), 1 + max(own.depth for own in parts), binding, may_be_integer)


class Expressions:
    def __init__(self, program: Program, dialect: Dialect, prefix: str) -> None:
        self.dialect, self._prefix = dialect, prefix
        self.steps: list[dict[str, str]] = []
        """The expression of each column that each step adds."""
        self._sql: dict[Node, Sql] = {}
        self._sums: dict[Node, list[Sql]] = {}
        nodes, self._part_names = program.nodes(), {part.node: part.name for part in program.parts}
        self._users = Counter(operand for node in nodes for operand in node.operands)
        self._users.update(output.node for output in program.outputs)
        # Trees repeat a name at every split, so theirs are short.
        self._names_inputs = not any(isinstance(node, TreeSum) for node in nodes)
        self._scores = {own.node for own in program.outputs if own.is_whole}
        blanks = (node for node in nodes if isinstance(node, Apply) and node.operator == "blank")
        self._blanked = {node.operands[0] for node in blanks if self._users[node.operands[0]] == 1}
        self._read: dict[Node, Input] = {}
        """The inputs, and what taking their missing codes out makes of them."""
        self._levels = {
            node.operands[0]: node.levels for node in nodes if isinstance(node, Match) and node.rule == "levels"
        }
        self._repeats = Counter[Node]()
        for node in nodes:
            self._repeats.update(dict.fromkeys(node.operands, _repeats_in(node)))
        self._tables = {node.operands[0] for node in nodes if isinstance(node, Lookup)}
        for node in nodes:
            if isinstance(node, TreeSum):
                self._sums[node] = self._tree_sums(node)
            elif not self._is_merged(node):
                self._sql[node] = self._placed(node, self._expression(node))
        self.parts = [self._sql[part.node].text for part in program.parts]

    def output(self, output: Output) -> str:
        if not output.labels:
            own = self._sql[output.node]
            return self.dialect.as_double(own.text) if own.may_be_integer and not output.is_whole else own.text
        labels, node = list(map(self._label, output.labels)), output.node
        match node:
            case Constant():
                return labels[int(node.value)]
            case Apply(operator="argmax"):
                return self._argmax([self._sql[own] for own in node.operands], labels).text
            case Apply(operator="where", operands=(condition, Constant(value=yes), Constant(value=no))):
                return f"CASE WHEN {self._sql[condition].text} THEN {labels[int(yes)]} ELSE {labels[int(no)]} END"
        whens = " ".join(f"WHEN {code} THEN {own}" for code, own in enumerate(labels))
        return f"CASE {self._sql[node].text} {whens} END"

    def _label(self, label: Label) -> str:
        if isinstance(label, str):
            return self.dialect.string(label)
        return self.dialect.double(label) if isinstance(label, float) else str(label).upper()

    def _is_merged(self, node: Node) -> bool:
        """Whether it is written into the one table that reads it: `WHEN 'rent' THEN 35`, with no code between."""
        return isinstance(node, Match | Bin) and self._users[node] == 1 and node in self._tables

    def _placed(self, node: Node, sql: Sql) -> Sql:
        """Only the first step reads the table, so that no later one can mistake a column of it for one of ours."""
        is_blanking = isinstance(node, Apply) and node.operator == "blank" and node.operands[0] in self._blanked
        if source := node if isinstance(node, Input) else self._read.get(node.operands[0]) if is_blanking else None:
            self._read[node] = source
            return sql if node in self._blanked else self._column(sql, self._name_for(source))
        if node in self._part_names and not isinstance(node, Constant):
            return self._column(sql, self.dialect.identifier(self._part_names[node]))
        if isinstance(node, Constant) or not sql.depth:
            return sql
        if node in self._scores:
            return self._column(sql, f"{self._prefix}score")
        copies = self._users[node] - 1 + self._repeats[node]
        # A call or a CASE is worth computing once, and plain arithmetic or a small table only if it is long.
        is_costly = copies and not isinstance(node, Lookup) and ("(" in sql.text or "CASE" in sql.text)
        is_long = sql.depth >= _MAX_DEPTH or copies * len(sql.text) > _MAX_REPEATED_TEXT
        return self._column(sql) if is_costly or is_long else sql

    def _name_for(self, column: Input) -> str | None:
        is_named = self._names_inputs and len(column.name.encode()) <= _MAX_NAME_TO_REPEAT
        return self.dialect.identifier(f"{self._prefix}_{column.name}") if is_named else None

    def _column(self, sql: Sql, name: str | None = None) -> Sql:
        name, step = name or f"{self._prefix}{sum(map(len, self.steps)) + 1}", sql.step
        if step == len(self.steps):
            self.steps.append({})
        self.steps[step][name] = sql.text
        return Sql(name, step + 1, 0, _ATOM, sql.may_be_integer)

    def _input(self, node: Input) -> Sql:
        dialect, name = self.dialect, self.dialect.column(node.name)
        if node.time_zone and dialect.local_time:
            name = dialect.local_time.format(name, dialect.string(node.time_zone))
        template = getattr(dialect.inputs, "date" if node.kind == "datetime" else node.kind)
        text, by_word = template.format(name), {own.lower(): own for own in self._levels.get(node, ())}
        for pair in _TRUTH_WORDS if dialect.name == "duckdb" else ():  # whose reader of CSV makes booleans of these
            if set(pair) <= by_word.keys():
                yes, no = (dialect.string(by_word[word]) for word in pair)
                as_word = f"CASE {text} WHEN 'true' THEN {yes} WHEN 'false' THEN {no} END"
                text = f"IF(TYPEOF({name}) = 'BOOLEAN', {as_word}, {text})"
        return Sql(text, 0, 2, _PRODUCT if " / " in template else _ATOM)

    def _constant(self, value: float) -> Sql:
        return Sql(
            self.dialect.number(value), binding=_ATOM if value >= 0 else _SUM, may_be_integer=is_plain_integer(value)
        )

    def _expression(self, node: Node) -> Sql:
        match node:
            case Constant():
                return self._constant(node.value)
            case Input():
                return self._input(node)
            case Item():
                return self._sums[node.operands[0]][node.index]
            case Match():
                return self._matched(node, range(len(node.levels) or 1), math.nan)
            case Bin():
                return self._binned(node, range(len(node.edges) + 1), math.nan)
            case Lookup():
                return self._looked_up(node)
        assert isinstance(node, Apply)
        return self._applied(node)

    def _applied(self, node: Apply) -> Sql:
        operator, parts = node.operator, [self._sql[own] for own in node.operands]
        if operator in _INFIX:
            if operator in ("multiply", "divide") and all(own.may_be_integer for own in parts):
                at = int(isinstance(node.operands[1], Constant))
                parts[at] = self._as_double(node.operands[at])
            return self._chain(parts, *_INFIX[operator])
        if operator in _COMPARISONS:
            pairs = zip(node.operands, parts, strict=True)
            sides = [
                self.dialect.bound(own.value) if isinstance(own, Constant) else sql.within(_SUM) for own, sql in pairs
            ]
            return _of(f" {_COMPARISONS[operator]} ".join(sides), parts, _CONDITION)
        if operator in ("and", "or"):
            return _of(f" {operator.upper()} ".join(own.within(_SUM) for own in parts), parts, _CONDITION)
        if operator == "missing":
            return _of(f"{parts[0].within(_SUM)} IS NULL", parts, _CONDITION)
        if operator == "where":
            (condition, yes, no), is_integer = parts, any(own.may_be_integer for own in parts[1:])
            is_chain = no.binding == _ATOM and no.text.startswith(f"CASE{NEW_LINE}")
            rest = no.text.removeprefix("CASE") if is_chain else f" ELSE {no.text} END"
            opening = f"CASE{NEW_LINE}  " if is_chain else "CASE "
            return _of(f"{opening}WHEN {condition.text} THEN {yes.text}{rest}", parts, may_be_integer=is_integer)
        if operator == "argmax":
            return self._argmax(parts, list(map(str, range(len(parts)))))
        return self._call(operator, parts)

    def _as_double(self, node: Node) -> Sql:
        sql = self._sql[node]
        if isinstance(node, Constant):
            return sql._replace(text=self.dialect.double(node.value), may_be_integer=False)
        return _of(self.dialect.as_double(sql.text), [sql])

    def _chain(self, parts: Sequence[Sql], sign: str, binding: int) -> Sql:
        if len(parts) > _TERMS_PER_GROUP:
            return self._chain([self._chain(own, sign, binding) for own in _groups(parts)], sign, binding)
        texts = [parts[0].within(binding), *(own.within(binding + 1) for own in parts[1:])]
        joint = f"{NEW_LINE}  {sign} " if len(parts) > 2 and sum(map(len, texts)) > 100 else f" {sign} "
        return _of(joint.join(texts), parts, binding, may_be_integer=all(own.may_be_integer for own in parts))

    def _call(self, operator: str, parts: Sequence[Sql]) -> Sql:
        if len(parts) > _TERMS_PER_GROUP:
            return self._call(operator, [self._call(operator, own) if own[1:] else own[0] for own in _groups(parts)])
        name = self.dialect.functions.get(operator) or _FUNCTIONS.get(operator, operator.upper())
        arguments = ", ".join(own.text for own in parts)
        is_integer = operator in ("floor", "round") or any(own.may_be_integer for own in parts)
        return _of(name.format(arguments) if "{" in name else f"{name}({arguments})", parts, may_be_integer=is_integer)

    def _argmax(self, parts: Sequence[Sql], results: Sequence[str]) -> Sql:
        top = self._call("max", parts)
        whens = " ".join(f"WHEN {own.text} THEN {result}" for own, result in zip(parts[:-1], results, strict=False))
        return _of(f"CASE {top.text} {whens} ELSE {results[-1]} END", [top], may_be_integer=True)

    def _case(self, subject: Sql | None, whens: Iterable[tuple[str, float]], otherwise: float, reads: Sql) -> Sql:
        """A CASE with a line for each WHEN, which is how a table of points reads best."""
        pairs, number = list(whens), self.dialect.number
        if not pairs:
            return self._constant(otherwise)
        lines = [f"WHEN {when} THEN {number(float(value))}" for when, value in pairs]
        lines += [] if math.isnan(otherwise) else [f"ELSE {number(float(otherwise))}"]
        text = f"{NEW_LINE}  ".join([f"CASE {subject.text}" if subject else "CASE", *lines]) + f"{NEW_LINE}END"
        return _of(text, [reads], may_be_integer=any(map(is_plain_integer, [otherwise, *(own for _, own in pairs)])))

    def _looked_up(self, node: Lookup) -> Sql:
        key, table = node.operands[0], dict(zip(node.keys, node.values, strict=True))
        if isinstance(key, Match) and self._is_merged(key):
            return self._matched(key, [table.get(code, node.other) for code in range(len(key.levels) or 1)], node.gap)
        if isinstance(key, Bin) and self._is_merged(key):
            return self._binned(key, [table.get(code, node.other) for code in range(len(key.edges) + 1)], node.gap)
        subject, whens = self._sql[key], [(self.dialect.bound(own), value) for own, value in table.items()]
        found = self._case(subject, whens, node.other, subject)
        if repr(node.gap) == repr(node.other):
            return found
        gap = self._constant(node.gap)
        text = f"CASE WHEN {subject.within(_SUM)} IS NULL THEN {gap.text} ELSE {found.text} END"
        return _of(text, [subject, found], may_be_integer=found.may_be_integer or gap.may_be_integer)

    def _binned(self, node: Bin, values: Sequence[float], gap: float) -> Sql:
        number = self._sql[node.operands[0]]
        text = number.within(_SUM)
        whens = [(f"{text} < {self.dialect.bound(edge)}", own) for edge, own in zip(node.edges, values, strict=False)]
        if not node.has_gaps:
            return self._case(None, whens, values[-1], number)
        whens.append((f"{text} >= {self.dialect.bound(node.edges[-1])}", values[-1]))
        return self._case(None, [(f"{text} IS NULL", gap), *whens], math.nan, number)

    def _matched(self, node: Match, values: Sequence[float], unmatched: float) -> Sql:
        text, keys, dialect = self._sql[node.operands[0]], keys_of(node), self.dialect

        def case(subject: Sql, codes: dict[str, int], otherwise: float) -> Sql:
            whens = [(dialect.string(own), values[code]) for own, code in codes.items()]
            return self._case(subject._replace(text=dialect.as_bytes.format(subject.text)), whens, otherwise, subject)

        folding = folding_for(node, keys, lowers_any_letter=dialect.lowers_any_letter)
        key = _of(dialect.trim.format(text.text), [text])
        for old, new in folding.replacements.items():
            key = self._column(key) if key.depth >= 2 * _MAX_DEPTH else key
            key = _of(f"REPLACE({key.text}, {dialect.string(old)}, {dialect.string(new)})", [key])
        if folding.lowers:
            key = _of(f"LOWER({key.text})", [key])
        # A scorecard's table of points is easier to read without all that.
        key = self._column(key) if key.depth > _MAX_DEPTH or (self._part_names and folding.loose) else key
        found = case(key, folding.loose, unmatched)
        if node.rule == "gaps":
            gap = self._constant(values[0]).text
            return _of(
                f"CASE WHEN {text.text} IS NULL THEN {gap} ELSE {found.text} END", [text, found], may_be_integer=True
            )
        if not folding.exact:
            return found
        first = case(text, folding.exact, math.nan)
        joined = f"{first.text.removesuffix('END')}  ELSE {found.text}{NEW_LINE}END"
        return _of(joined, [first, found], may_be_integer=True)

    def _tree_sums(self, block: TreeSum) -> list[Sql]:
        columns = [self._sql[own] for own in block.operands]
        step, sums = max(own.step for own in columns), []
        for terms in tree_terms(block, [own.within(_SUM) for own in columns], self.dialect):
            if (depth := max(term.depth for term in terms)) > self.dialect.max_case_depth:
                raise InputError(
                    "export.too_deep", depth=depth, most=self.dialect.max_case_depth, database=self.dialect.title
                )
            parts = [Sql(term.text, step, _MAX_DEPTH, may_be_integer=True) for term in terms]
            sums.append(self._chain(self._in_columns(parts), "+", _SUM))
        return sums

    def _in_columns(self, terms: list[Sql]) -> list[Sql]:
        ends = accumulate(len(own.text) for own in terms)
        by_length = groupby(zip(ends, terms, strict=True), lambda pair: pair[0] // self.dialect.max_sum_length)
        groups = [[term for _, term in group] for _, group in by_length]
        return [self._column(self._chain(own, "+", _SUM)) for own in groups] if groups[1:] else terms


def _repeats_in(node: Node) -> int:
    """How many more times than once the node's text spells out each operand."""
    if isinstance(node, TreeSum):
        return len(node.trees.nodes)
    return (
        len(node.edges) if isinstance(node, Bin) else isinstance(node, Apply) and node.operator in ("argmax", "round")
    )


def _groups(parts: Sequence[Sql]) -> list[Sequence[Sql]]:
    return [parts[start : start + _TERMS_PER_GROUP] for start in range(0, len(parts), _TERMS_PER_GROUP)]
