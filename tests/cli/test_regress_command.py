import docx
import openpyxl
import pytest

MASS = "regress penguins.csv --target body_mass_g --keep species --keep sex"


def grids(blocks):
    for block in blocks:
        yield from [(block["key"], block["rows"])] if block["kind"] == "grid" else grids(block.get("blocks", []))


def terms(run):
    return {row["term"]: row for row in dict(grids(run.json["blocks"]))["coefficients"]}


@pytest.mark.parametrize(("lang", "reference", "adjusted"), [("en", "Ref.", "Adjusted B"), ("zh", "参照", "多因素 B")])
def test_the_word_table_is_a_journals(haogua, lang, reference, adjusted):
    run = haogua(f"{MASS} --reference species=Gentoo --label sex=Sex --lang {lang} -o t.docx -o t.xlsx --json")
    male, document = terms(run)["sex=male"], docx.Document("t.docx")
    table = document.tables[1]
    rows = {row.cells[0].text: [cell.text for cell in row.cells] for row in table.rows}
    assert table.rows[0].cells[4].text == f"{adjusted} (95% CI)"
    assert rows["Gentoo"][1:] == ["119", reference, "", reference, ""]
    assert rows["male"][4:] == [f"{male['estimate']:.0f} ({male['low']:.0f}, {male['high']:.0f})", "<0.001"]
    indents = {row.cells[0].text: row.cells[0].paragraphs[0].paragraph_format.left_indent for row in table.rows}
    assert indents["Sex"] is None
    assert indents["male"] > 0
    assert any("344" in paragraph.text and paragraph.style.name == "Table Text" for paragraph in document.paragraphs)

    sheets = openpyxl.load_workbook("t.xlsx").worksheets
    for name, column in (("male", 5), ("sex=male", 4)):
        found = [row[column] for sheet in sheets for row in sheet.values if row[0] == name and len(row) > 5]
        assert pytest.approx(male["p_value"]) in found


def test_the_target_can_be_made_and_its_source_is_left_out(haogua):
    run = haogua("regress penguins.csv --target heavy --drop species --json --add", "heavy=body_mass_g > 4000")
    assert "sex=male" in terms(run)
    assert "body_mass_g" not in terms(run)


def test_names_and_levels_may_hold_the_signs_that_options_use(haogua, tmp_path):
    lines = [f"{'<=5' if row % 2 else '>5'},{row * 7 % 11 + 0.5},{'abc'[row * row // 3 % 3]}" for row in range(90)]
    (tmp_path / "t.csv").write_text("\n".join(["q (1=no),a*b,y", *lines]))
    options = ["--reference", "q (1=no)=>5", "--interaction", "a*b*q (1=no)", "--order", "y=c,a,b"]
    run = haogua("regress t.csv --target y --json", *options, "--label", "<=5=Age <= 5")
    assert list(terms(run)) == ["c|a", "a|b", "q (1=no)=<=5", "a*b", "a*b × q (1=no)=<=5"]
    assert "Age <= 5" in run.out


def test_a_list_of_choices_has_a_row_for_each_under_its_question(haogua, tmp_path):
    choices = [[name for bit, name in enumerate(["tea", "milk", "rice"]) if row >> bit & 1] for row in range(1, 8)]
    lines = [f"{'┋'.join(choices[row % 7])},{row * 5 % 13 + 0.5}" for row in range(70)]
    (tmp_path / "t.csv").write_text("\n".join(["3、likes,y", *lines]), "utf-8")
    table = dict(grids(haogua("regress t.csv --target y --keep 3、likes --json").json["blocks"]))["table"]
    assert table[0]["characteristic"] == "likes"
    assert {row["characteristic"]: row["n"] for row in table[1:4]} == {"tea": 40, "milk": 40, "rice": 40}


def test_a_question_is_named_by_its_number_or_as_it_is_printed(haogua, tmp_path):
    lines = [f"{'男女'[row % 2]},{row * 7 % 11 + 0.5},{row * 5 % 13 + 0.5}" for row in range(70)]
    (tmp_path / "t.csv").write_text("\n".join(["1、性别：,2、年龄：,3、得分是：", *lines]), "utf-8")
    run = haogua(
        "regress t.csv --target 3 --keep 性别 --keep 2 --reference 1=男 --interaction 1*年龄 --label 2=Age --json"
    )
    assert list(terms(run))[1:] == ["1、性别：=女", "2、年龄：", "1、性别：=女 × 2、年龄："]
    assert run.json["title"] == "Linear regression of 得分"
    assert "女 × Age" in run.out


@pytest.mark.parametrize("target", ["sex --weight year --per body_mass_g=0.01", "year --family multinomial"])
def test_word_splits_no_table(haogua, target):
    run = haogua(f"regress penguins.csv --target {target} --keep species --keep body_mass_g -o t.docx --json")
    corners = [table.cell(0, 0).text for table in docx.Document("t.docx").tables]
    keys = [key for key, _ in grids(run.json["blocks"])]
    assert corners.count("Characteristic") == 1 + keys.count("table")
    assert corners.count("Term") + corners.count("Class") == 1


def test_whole_number_weights_are_not_taken_for_counts(haogua):
    plain, weighted = haogua(f"{MASS} --robust --json"), haogua(f"{MASS} --add w=SIGN(year) --weight w --json")
    assert terms(weighted)["sex=male"] == pytest.approx(terms(plain)["sex=male"])
    assert "use --frequency" in weighted.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--reference species", "takes COL=LEVEL"),
        ("--reference speces=Gentoo", 'Did you mean "species"'),
        ("--reference species=Gento", 'Did you mean "species=Gentoo"'),
        ("--interaction species*sexx", 'Did you mean "sex"'),
        ("--label sex", "takes NAME=TEXT"),
        ("--group island --group year", "takes one column"),
        ("--per sex=10", "taken as a number"),
        ("--per year=ten", "step above 0"),
        ("--group nothing", 'no column "nothing"'),
        ("-o penguins.csv", "penguins.csv"),
    ],
)
def test_refusals(haogua, options, message):
    assert message in haogua(f"{MASS} {options}").refusal
