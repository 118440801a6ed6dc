"""Typeset the book, and compare what its pages say with the site."""

import re
import shutil
import subprocess
import unicodedata

from bs4 import BeautifulSoup
from editions import PDF, typeset


def letters(text):
    """Without what depends on where a line breaks, or on ligatures."""
    return re.sub(r"[\s\-\u00ad]", "", unicodedata.normalize("NFKC", text))


def passages(element):
    """The plain words between an element's formulas, in pieces too short to straddle two pages."""
    for formula in element.select(".math, .cell"):
        formula.string = "|"
    return re.findall(r"(?:[a-z]+ ){3}[a-z]+", element.get_text())


def test_the_pdf_has_all_that_the_site_has(built, program, tmp_path):
    program("latexmk")
    site = built
    if not (site / PDF).exists():  # as it does after `make pdf`
        site = shutil.copytree(built, tmp_path / "_build" / "html")
        typeset(tmp_path)  # it stops at a broken reference or a missing character

    # Leave out each page's header and footer, so that a sentence runs on over a page's end.
    crop = ["-x", "0", "-y", "62", "-W", "595", "-H", "718"]
    text = subprocess.check_output([program("pdftotext"), "-raw", *crop, site / PDF, "-"]).decode()
    printed = letters(text)
    assert not re.findall(r"\?\?|\{(?:glue|prf|cite)[:\w]*\}`|<[\w.]+ object|<Figure size", text)

    assert "optimist_queue" not in text, "the working of `quote` is left out"

    folds = 0
    for path in site.glob("book/*.html"):
        page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
        assert page.select(f"a[href='../{PDF}']")
        numbers = page.select("article :is(.eqno, .caption-number)")
        for number in (element.get_text().strip("#") for element in numbers):
            assert letters(number) in printed, (path.name, number)
        for fold in page.select(".sd-dropdown, .solution, .proof, .exercise"):
            folds += 1
            assert [p for p in passages(fold) if letters(p) not in printed] == [], path.name
    assert folds > 100

    log = (site.parent / "pdf/_build/latex" / PDF).with_suffix(".log").read_text(errors="replace")
    overhangs = re.findall(r"Overfull \\hbox \(([\d.]+)pt", log)
    assert all(float(points) < 30 for points in overhangs), "a line runs far into the margin"
