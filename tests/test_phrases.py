import pickle
import re
import tomllib
from pathlib import Path
from string import Formatter

import haogua as hg
from haogua.phrases import Phrase

SOURCE = Path(hg.__file__).parent
ENTRIES = {
    f"{path.stem}.{name}": entry
    for path in (SOURCE / "phrases").glob("*.toml")
    for name, entry in tomllib.loads(path.read_text("utf-8")).items()
}


def test_every_phrase_has_both_languages_with_the_same_fields():
    def fields(template):
        return {field for _, field, _, _ in Formatter().parse(template) if field}

    assert [key for key, entry in ENTRIES.items() if entry.keys() != {"en", "zh"}] == []
    assert [key for key, entry in ENTRIES.items() if fields(entry["en"]) != fields(entry["zh"])] == []


def test_every_key_in_the_source_has_a_phrase():
    code = "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    keys = set(re.findall(r'(?:Phrase|Error|Warning)\(\s*"(\w+\.\w+)"', code))
    assert len(keys) > 100
    assert keys - ENTRIES.keys() == set()


def test_lists_are_quoted_and_cut_in_each_language():
    phrase = Phrase("table.absent_columns", columns=["{a}", "b"])
    assert phrase.say("en").endswith(': "{a}", "b".')
    assert phrase.say("zh").endswith("：“{a}”、“b”。")
    assert "(100 in all)" in Phrase("table.absent_columns", columns=list(range(100))).say()


def test_errors_cross_process_boundaries():
    error = pickle.loads(pickle.dumps(hg.InputError("table.one_class", label="是")))
    assert isinstance(error, ValueError)
    assert error.phrase == Phrase("table.one_class", label="是")


def test_a_warning_can_be_made_again_from_its_message():
    warning = hg.HaoguaWarning("table.one_class", label="{a}.b")
    assert str(type(warning)(*warning.args)) == str(warning)
