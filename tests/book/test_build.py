"""Real builds of a book of one page: what may fail them, and what they then say."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from chapter_settings import refresh

ROOT = Path(__file__).parents[2]

LIBRARY = """
import logging, os, subprocess, sys, threading, time, warnings

def chatter():
    logging.getLogger("library").error("chatter in a log")
    warnings.warn("chatter that blames the caller", stacklevel=2)
    threading.Thread(target=sys.stderr.write, args=["chatter in a thread"]).start()
    os.write(2, b"chatter in compiled code")
    subprocess.run([sys.executable, "-c", "exit('chatter in a process')"])
    time.sleep(0.5)
"""
CHATTER = "import library\nlibrary.chatter()\nprint('the result')"
ROUNDED = "import cmdp\ncmdp.CMDP([[[0.5, 0.49999]], [[0.5, 0.5]]], [[0], [1]], [[0], [0]], 1)"


@pytest.fixture
def book(tmp_path, monkeypatch):
    """The project with no chapters, and a library that writes to stderr in every way."""
    monkeypatch.delenv("PYTHONSTARTUP")  # each tool must set it for itself
    for name in "_config.yml", "Makefile", "conftest.py", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, tmp_path)
    pages = shutil.ignore_patterns("*.ipynb", "*.md")
    shutil.copytree(ROOT / "book", tmp_path / "book", ignore=pages)
    (tmp_path / "book/library.py").write_text(LIBRARY)
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: book/page\n")
    return tmp_path


def write_page(book, *sources, name="page"):
    cells = [nbformat.v4.new_markdown_cell("# A page"), *map(nbformat.v4.new_code_cell, sources)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path = book / "book" / f"{name}.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def make(book, *arguments):
    # Under pytest, a kernel would not listen to compiled code and other processes.
    command = ["env", "-u", "PYTEST_CURRENT_TEST", "make", *arguments, f"VENV={sys.prefix}"]
    ran = subprocess.run(command, cwd=book, capture_output=True, text=True)
    return ran.returncode, ran.stdout + ran.stderr


def outputs_on_site(book):
    page = BeautifulSoup((book / "_build/html/book/page.html").read_text("utf-8"), "html.parser")
    return [output.get_text().strip() for output in page.select(".cell_output")]


def test_a_librarys_chatter_goes_to_the_terminal_and_fails_nothing(book):
    path = write_page(book, CHATTER)
    failed, log = make(book, "book")
    assert not failed, log
    for kind in "in a log", "that blames", "in a thread", "in compiled code", "in a process":
        assert f"chatter {kind}" in log
    assert outputs_on_site(book) == ["the result"]
    assert "chatter in" not in (book / "_build/html/_sources/book/page.ipynb").read_text("utf-8")

    refresh(path)
    assert [out.text for out in nbformat.read(path, 4).cells[1].outputs] == ["the result\n"]
    failed, log = make(book, "nbval")
    assert not failed, log


def test_what_is_printed_in_pieces_is_shown_once_and_without_the_working(book):
    write_page(
        book,
        "from cmdp.notebook import quote\n"
        "for piece in 'a ', 'row\\n', '\\n', 'another\\n':\n"
        "    print(piece, end='', flush=True)\n"
        "quote(gain='0.43')\n"
        "print('q = 2')",
    )
    failed, log = make(book, "book")
    assert not failed, log
    copy = nbformat.read(book / "_build/html/_sources/book/page.ipynb", 4)
    in_copy = [out.text for out in copy.cells[-1].outputs]
    assert outputs_on_site(book) == in_copy == ["a row\n\nanother\nq = 2"]


def test_a_pdf_is_typeset_in_a_folder_with_spaces(book, program):
    program("latexmk")
    write_page(book)
    failed, log = make(book, "pdf", "OUT=a folder")
    assert not failed, log
    assert (book / "a folder/_build/html/cmdp-book.pdf").read_bytes().startswith(b"%PDF")


def test_an_error_or_a_warning_of_ours_fails_the_build_and_is_printed(book):
    faults = {
        "page": ("raise KeyError('the ' + 'cause')", "the cause"),
        "package": (ROUNDED, "UserWarning"),
        "chapter": ("import numpy\nnumpy.log(0)", "divide by zero"),
    }
    for name, (source, _) in faults.items():
        write_page(book, source, name=name)
    with (book / "_toc.yml").open("a") as contents:
        contents.write("chapters: [{file: book/package}, {file: book/chapter}]\n")
    failed, log = make(book, "book")
    assert failed and log.count("Executing notebook failed") == len(faults), log
    assert all(cause in log for _, cause in faults.values()), log
