"""Find and run the examples of the manual's pages, and run the examples of docstrings.

Each example of a page belongs to one suite, which is a test whose environment has the libraries or
compilers that the example needs. docs/development.md says how to write an example.
"""

import doctest
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *(
            page
            for folder in ("benchmarks", "cuda", "docs", "examples", "pypool", "pyx", "tests")
            for page in (ROOT / folder).rglob("*.md")
        ),
    ]
)

# A Python example belongs to the first suite whose pattern it matches, and otherwise to "core".
_SUITE_PATTERNS = {
    "tables": r"pypool\.tables",
    "cuda-libraries": r"import cupy|import torch.*device=\"cuda",
    "cuda": r"device=\"cuda",
    "torch": r"import torch",
    "xarray": r"import xarray",
    "dask": r"import dask",
    "onnx": r"pypool\.onnx",
    "rasterio": r"import rasterio",
    "protobuf": r"from_proto|read_layers",
}
_FENCED = re.compile(r"^( *)(`{3,}|~{3,}) *([^\n]*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"^(>>> )?(import|from) \w", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    """A fenced block of a page."""

    place: str  # the page and the line, as in docs/dask.md:7
    language: str
    text: str


@dataclass
class PythonExample:
    """A block with imports, and the blocks after it that have none. They share their names."""

    blocks: list[Block]

    def __str__(self):
        return self.blocks[0].place

    @property
    def suite(self):
        code = "".join(block.text for block in self.blocks)
        for suite, pattern in _SUITE_PATTERNS.items():
            if re.search(pattern, code, re.DOTALL):
                return suite
        return "core"

    def run(self):
        """Run it in a new folder, where it can read examples/ as if from the repository's root."""
        names, start = {}, Path.cwd()
        with tempfile.TemporaryDirectory() as folder:
            # The default way to copy calls a function that Wine 8 lacks.
            shutil.copytree(ROOT / "examples", Path(folder, "examples"), copy_function=shutil.copy)
            os.chdir(folder)
            try:
                for block in self.blocks:
                    if block.text.startswith(">>>"):
                        names = _run_session(block.text, block.place, names)
                    else:
                        exec(compile(block.text, block.place, "exec"), names)
            finally:
                os.chdir(start)


@dataclass
class CompiledExample:
    """A C or Fortran program, and the console block that has its command and its output."""

    blocks: list[Block]
    suite = "compiled"

    def __str__(self):
        return self.blocks[0].place


def blocks_of(markdown, page):
    """The fenced blocks in the text of the page that is called `page`."""
    blocks = []
    for match in _FENCED.finditer(markdown):
        indent, _, language, text = match.groups()
        line = markdown.count("\n", 0, match.start()) + 1
        text = re.sub(f"(?m)^{indent}", "", text)
        blocks.append(Block(f"{page}:{line}", language, text))
    return blocks


def outside_blocks(markdown):
    """The text of a page without its fenced blocks."""
    return _FENCED.sub("", markdown)


def examples_in(blocks):
    """The examples that the blocks of one page make up."""
    python, compiled = [], []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.language in ("python", "pycon"):
            if not python or _IMPORT.search(block.text):
                python.append(PythonExample([]))
            python[-1].blocks.append(block)
        elif block.language in ("c", "fortran") and following and following.language == "console":
            compiled.append(CompiledExample([block, following]))
    return python + compiled


def examples_on(page):
    name = page.relative_to(ROOT).as_posix()
    return examples_in(blocks_of(page.read_text(encoding="utf-8"), name))


def examples(suite):
    """All examples of the manual that belong to `suite`."""
    found = [each for page in PAGES for each in examples_on(page) if each.suite == suite]
    assert found, f"no example belongs to the suite {suite!r}"
    return found


def run_docstring(public, **names):
    """The docstring of a module, class or function has an example, which works given `names`."""
    _run_session(public.__doc__, public.__name__, names)


def _run_session(text, title, names):
    """The ``>>>`` prompts in `text` must print what it shows. Gives the names afterwards."""
    session = doctest.DocTestParser().get_doctest(text, names, title, title, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    failed, attempted = runner.run(session, clear_globs=False)
    assert attempted and not failed, text
    return session.globs
