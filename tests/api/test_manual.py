"""The manual's examples and diagrams are right, and no example escapes the tests."""

import re
import runpy

import documents
import pytest
from documents import ROOT

# Fenced blocks in these languages are commands, formulas or messages, and are not run.
NOT_CODE = ("sh", "bat", "text")


@pytest.mark.parametrize("example", documents.examples("core"), ids=str)
def test_an_example_that_needs_only_numpy(example):
    example.run()


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/cookbook.md"])
def test_the_first_pages_need_only_numpy(page):
    assert {example.suite for example in documents.examples_on(ROOT / page)} == {"core"}


@pytest.fixture(scope="module")
def tested_suites():
    """The suites whose examples are the parameters of some test."""
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    return set(re.findall(r'(?m)^@pytest.mark.parametrize\(.*\bexamples\("([\w-]+)"\)', source))


def untested_code(markdown, page, suites):
    """The places of the code in a page that none of these suites runs."""
    blocks = documents.blocks_of(markdown, page)
    examples = [example for example in documents.examples_in(blocks) if example.suite in suites]
    tested = {block for example in examples for block in example.blocks}
    places = [
        block.place
        for block in blocks
        if block not in tested and (block.language not in NOT_CODE or ">>> " in block.text)
    ]
    if re.search(r"(?m)^\s*(>>> |```|~~~)", documents.outside_blocks(markdown)):
        places.append(f"{page}, outside its closed blocks")
    return places


@pytest.mark.parametrize("page", documents.PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_some_test_runs_each_example(page, tested_suites):
    assert untested_code(page.read_text(encoding="utf-8"), page.name, tested_suites) == []


@pytest.mark.parametrize(
    "markdown",
    [
        "```py\nx = 1\n```\n",
        "```\nx = 1\n```\n",
        "```text\n>>> 1\n2\n```\n",
        "```c\nint main(void) { return 0; }\n```\n",
        "- A list item:\n\n  ```fortran\n  end\n  ```\n",
        "~~~cpp\nint main() {}\n~~~\n",
        "```python\nimport torch\n```\n",
        "```python\nx = 1\n",
        "    >>> 1\n    2\n",
    ],
)
def test_an_example_that_no_test_runs_is_found(markdown):
    assert len(untested_code(markdown, "page.md", {"core", "compiled"})) == 1


def test_an_example_that_shows_a_wrong_result_fails():
    markdown = "```python\n>>> x = 1\n```\n\n```python\n>>> x\n2\n```\n"
    [example] = documents.examples_in(documents.blocks_of(markdown, "page.md"))
    with pytest.raises(AssertionError, match=">>> x\n2"):
        example.run()


def test_the_tutorials_diagrams_are_those_that_its_script_draws():
    folder = ROOT / "docs" / "figures"
    figures = runpy.run_path(str(folder / "make_tutorial.py"))["figures"]()
    drawn = {name: figure.svg() for name, figure in figures.items()}
    assert drawn == {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.svg")}
