"""The examples in the README, the manual and examples/ run as they are written."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

import mlirops as mo

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def skip_without_torch(code):
    if re.search(r"\bimport torch\b", code):
        pytest.importorskip("torch")


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pages_with("pycon")
def test_python_sessions_print_what_they_show(page):
    text = "\n".join(blocks(page, "pycon"))
    skip_without_torch(text)
    session = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    # torch.compile keeps names among the globals, and removes them itself.
    failed, attempted = doctest.DocTestRunner(optionflags=flags).run(session, clear_globs=False)
    assert attempted and not failed


@pages_with("mlir")
def test_ir_compiles(page):
    for text in blocks(page, "mlir"):
        assert re.search(r"func\.func @(\w+)", text)[1] in repr(mo.compile(text))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_passes_its_own_checks(script, capsys):
    skip_without_torch(script.read_text("utf-8"))
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
