"""Help and usage errors in the user's language. Typer's own are in English only, and slow to draw."""

import shutil
from collections.abc import Sequence
from typing import Any

from typer import BadParameter, TyperException
from typer.core import TyperCommand, TyperGroup

from haogua.display.text import wrap
from haogua.errors import InputError
from haogua.phrases import Language, Phrase
from haogua.workflows.common.names import check_name

_INDENT = 30


class _TranslatedHelp:
    """A mixin for commands and groups whose `help`, like that of their options, is the key of a phrase."""

    def get_help(self: Any, ctx: Any) -> str:
        lang: Language = ctx.obj.lang
        arguments = [param for param in self.params if param.param_type_name == "argument"]
        flags = [param for param in self.params if param not in arguments]
        commands = getattr(self, "commands", {})
        needed = [_label(param) for param in self.params if param.required]
        usage = " ".join([ctx.command_path, *(["COMMAND"] if commands else needed)])

        lines = [Phrase("command.usage", usage=usage).say(lang), "", *_wrapped(Phrase(self.help).say(lang), 0)]
        lines += _listing("command.commands", [(name, each.help) for name, each in commands.items()], lang)
        lines += _listing("command.arguments", [(_label(param), param.help) for param in arguments], lang)
        entries = [*((_label(param), param.help) for param in flags), ("-h, --help", "command.help_help")]
        return "\n".join(lines + _listing("command.options", entries, lang))


class Command(_TranslatedHelp, TyperCommand):
    allow_extra_args = True  # to refuse them in the user's language

    def invoke(self, ctx: Any) -> Any:
        if ctx.args:
            problem = Phrase("command.extra_words", words=ctx.args)
            raise InputError("command.see_help", problem=problem, command=ctx.command_path)
        return super().invoke(ctx)


class Group(_TranslatedHelp, TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        check_name(args[0], list(self.commands), "command.unknown_command")
        return super().resolve_command(ctx, args)


def usage_error(error: TyperException) -> Phrase:
    """Say what was wrong with a command line, and where to read more."""
    context = getattr(error, "ctx", None)
    param = error.param if isinstance(error, BadParameter) else None
    if param and not error.message:
        problem = Phrase("command.missing_argument", name=_names(param)[-1])
    elif param and "|" in str(param.metavar):
        problem = Phrase("command.bad_value", option=_names(param)[-1], expected=param.metavar)
    elif param:
        problem = Phrase("command.bad_value", option=_names(param)[-1], expected=_numbers_of(param))
    elif hasattr(error, "possibilities"):
        nearest = error.possibilities
        key = "command.unknown_flag_near" if nearest else "command.unknown_flag"
        problem = Phrase(key, flag=error.option_name, nearest=nearest)  # type: ignore[attr-defined]
    else:
        key = "command.needs_value" if "requires" in error.message else "command.takes_no_value"
        problem = Phrase(key, flag=error.option_name)  # type: ignore[attr-defined]
    return Phrase("command.see_help", problem=problem, command=context.command_path if context else "haogua")


def _numbers_of(param: Any) -> Phrase:
    if param.metavar != "N":
        return Phrase("command.a_number")
    if param.min is None:
        return Phrase("command.a_whole_number")
    key = "command.a_whole_number_from" if param.max is None else "command.a_whole_number_between"
    return Phrase(key, least=param.min, most=param.max)


def _names(param: Any) -> list[str]:
    return [param.metavar] if param.param_type_name == "argument" else list(param.opts)


def _label(param: Any) -> str:
    takes_value = param.param_type_name == "option" and not param.is_flag
    return ", ".join(_names(param)) + (f" {param.metavar}" if takes_value else "")


def _listing(heading: str, entries: Sequence[tuple[str, str]], lang: Language) -> list[str]:
    if not entries:
        return []
    indent = min(max(len(label) for label, _ in entries) + 4, _INDENT)
    lines = ["", Phrase(heading).say(lang)]
    for label, key in entries:
        described = [" " * indent + line for line in _wrapped(Phrase(key).say(lang), indent)]
        if len(label) + 4 <= indent:
            lines += [f"  {label}".ljust(indent) + described[0].lstrip(), *described[1:]]
        else:
            # A long list of choices breaks after a bar, and its help goes below it.
            first, *rest = (part.replace("| ", "|") for part in _wrapped(label.replace("|", "| "), 6))
            lines += [f"  {first}", *(f"      {part}" for part in rest), *described]
    return lines


def _wrapped(text: str, indent: int) -> list[str]:
    return wrap(text, max(min(shutil.get_terminal_size().columns, 110) - indent - 1, 30))
