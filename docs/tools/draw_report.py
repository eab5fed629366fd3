"""Makes the READMEs' pictures in docs/images. It needs the extra `test`, and Chromium on the path."""

import shutil
import sys
import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from haogua.cli.main import main

ROOT = Path(__file__).parents[2]
TABLE = ROOT / "examples" / "penguins.csv"
WIDTH, HEIGHT = 640, 530


def draw(lang: str, heading: str, name: str) -> None:
    """The top of the report, and beside it the section under `heading`."""
    picture = Image.new("RGB", (2 * WIDTH, HEIGHT))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        model = Path(folder, "penguins.haogua")
        if status := main(["fit", str(TABLE), "--target", "species", "--lang", lang, "-o", str(model)]):
            sys.exit(status)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(model.with_suffix(".html").as_uri())
        picture.paste(Image.open(BytesIO(page.screenshot())))
        page.get_by_role("heading", name=heading).evaluate("h => scrollBy(0, h.getBoundingClientRect().top - 30)")
        picture.paste(Image.open(BytesIO(page.screenshot())), (WIDTH, 0))
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(ROOT / "docs" / "images" / name, optimize=True)


draw("en", "What does it rely on?", "report.png")
draw("zh", "模型依据什么？", "report.zh.png")
