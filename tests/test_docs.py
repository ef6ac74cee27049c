"""The README, the manual and examples/: their code runs as written, and their links resolve."""

import doctest
import re
import runpy
import shutil
from pathlib import Path

import pytest
from support import run_python

import mlirops as mo
from mlirops.passes import pipeline

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXTENDING = ROOT / "docs/extending.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def skip_without_frameworks(code):
    for name in re.findall(r"\bimport (torch|jax)\b", code):
        pytest.importorskip(name)


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language) and page != EXTENDING]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pages_with("pycon")
def test_python_sessions_print_what_they_show(page):
    text = "\n".join(blocks(page, "pycon"))
    skip_without_frameworks(text)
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
    skip_without_frameworks(script.read_text("utf-8"))
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def apply_diff(diff, folder):
    """Its hunks have no line numbers, so each must fit in just one place."""
    header, _, hunks = diff.partition("\n")
    file = folder / header.removeprefix("--- ")
    text = file.read_text("utf-8")
    for hunk in hunks.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1, hunk
        text = text.replace(old, new)
    file.write_text(text, "utf-8")


def test_the_op_that_the_manual_adds(tmp_path):
    shutil.copytree(Path(mo.__file__).parent, tmp_path / "mlirops")
    for code in blocks(EXTENDING, "python"):
        (tmp_path / code.partition("\n")[0].removeprefix("# ")).write_text(code, "utf-8")
    for diff in blocks(EXTENDING, "diff"):
        apply_diff(diff, tmp_path)
    (tmp_path / "example.txt").write_text("\n".join(blocks(EXTENDING, "pycon")), "utf-8")
    code = "import doctest; print(*doctest.testfile('example.txt', module_relative=False))"
    report = run_python(code, folder=tmp_path)
    assert re.fullmatch(r"0 [1-9]\d*", report), report


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not resolves(link)] == []


def test_the_manual_lists_the_stages_and_their_passes_in_order():
    section = (ROOT / "docs/pipeline.md").read_text("utf-8").partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|([^|]*)\|", section, re.M)
    listed = [(stage, re.findall(r"`(.*?)`", passes)) for stage, passes in rows]
    stages = pipeline.CPU_STAGES | {"assembly": []}
    assert listed == [
        (stage, [name for name in passes if name in pipeline.PASSES])
        for stage, passes in stages.items()
    ]
