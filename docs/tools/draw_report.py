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


def draw(lang: str, name: str) -> None:
    """The report's first screen."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        model = Path(folder, "penguins.haogua")
        if status := main(["fit", str(TABLE), "--target", "species", "--lang", lang, "-o", str(model)]):
            sys.exit(status)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 960, "height": 890})
        page.goto(model.with_suffix(".html").as_uri())
        picture = Image.open(BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(ROOT / "docs" / "images" / name, optimize=True)


draw("en", "report.png")
draw("zh", "report.zh.png")
