"""Imports point one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BENEATH = ["_arrays", "_engine", "_inputs", "_archive"]
KNOWN_MODEL = ["model", "_wording", "chains", "planning", "frontier"]
ORDER = [*BENEATH, *KNOWN_MODEL, "optimism", "run", "posterior", "learners", "experiments"]
SOURCES = sorted(path for path in ROOT.glob("cmdp/**/*.py") if path != ROOT / "cmdp/__init__.py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def rank(part):
    """Whatever is off to the side comes last."""
    part = "_inputs" if part == "budgets" else part
    return ORDER.index(part) if part in ORDER else len(ORDER)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_a_part_imports_only_from_those_before_it(path):
    part = path.relative_to(ROOT).with_suffix("").parts[1]
    for name in imports(path):
        assert name[0] != "cmdp" or rank(name[1]) <= rank(part), name


def test_the_benchmarks_need_nothing_from_the_tests():
    for path in ROOT.glob("benchmarks/*.py"):
        assert all(name[0] != "tests" for name in imports(path)), path
