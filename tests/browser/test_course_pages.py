import pytest

from haogua.workflows.course import pages
from haogua.workflows.course.lessons import lessons_of


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_course_fits_a_phone_its_links_lead_somewhere_and_its_code_can_be_copied(
    open_page, tmp_path, monkeypatch, lang
):
    monkeypatch.setattr(pages, "CHAPTERS", ("margins", "information"))
    pages.write_course(tmp_path, lang)
    for path in sorted(tmp_path.glob("*.html")):
        page = open_page(path, width=390)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        files = page.locator("a[href^='./']").evaluate_all("all => all.map(link => link.getAttribute('href'))")
        assert len(files) >= 2
        assert all((tmp_path / file).is_file() for file in files)

    page = open_page(tmp_path / "1-margins.html", width=390)
    copy = "code => (getSelection().selectAllChildren(code), getSelection().toString())"
    copied = [block.evaluate(copy).strip() for block in page.locator(".hg-code").all()]
    assert copied == [lesson.code for lesson in lessons_of("margins")]
