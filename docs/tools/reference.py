"""A MkDocs hook: a page for each public name in `haogua/__init__.pyi`, and an index of them."""

from pathlib import Path

import griffe
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

import haogua

_SOURCE = Path(__file__).parents[2] / "src"
_FOR_STORAGE = {"restore"}
_INTRODUCTION = """# Python names

These are all the public names, as in `import haogua as hg`. Whatever lies deeper in the package may change. Estimators
also have scikit-learn's `get_params` and `set_params`, and transformers its `fit_transform` and `set_output`.

"""


def _members(thing):
    """Methods and fitted attributes. Parameters are attributes too, but the docstring has them already."""
    return sorted(
        name
        for name, member in thing.all_members.items()
        if not (name.startswith("_") or name in _FOR_STORAGE or member.is_imported)
        and (member.is_function or "property" in member.labels)
    )


def on_files(files, config):
    package = griffe.load("haogua", search_paths=[_SOURCE])
    index = _INTRODUCTION
    for name in sorted(haogua.__all__, key=str.lower):
        if not (docstring := package[name].docstring):
            raise PluginError(f"haogua.{name} has no docstring")
        summary = " ".join(docstring.value.partition("\n\n")[0].split())
        index += f"- [`{name}`]({name}.md): {summary}\n"
        members = _members(package[name])
        options = {"members": members, "inherited_members": members}
        page = f"---\ntitle: {name}\n---\n\n::: haogua.{name}\n    options: {options}\n"
        files.append(File.generated(config, f"reference/{name}.md", content=page))
    files.append(File.generated(config, "reference/index.md", content=index))
    return files
