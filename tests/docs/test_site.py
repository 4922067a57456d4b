"""The site that `mkdocs build` has left in build/site, and what makes that command fail."""

import ast
import json
import re
import shutil
from urllib.parse import urldefrag

import pytest
from documents import ROOT

SITE = ROOT / "build" / "site"
MODULES = [ROOT / "pypool/__init__.py", *ROOT.glob("pypool/[a-z]*.py")]
MODULES += ROOT.glob("pypool/[a-z]*/__init__.py")


@pytest.fixture(scope="module")
def pages():
    assert (SITE / "index.html").exists(), "run `mkdocs build` first"
    return {path: path.read_text(encoding="utf-8") for path in SITE.rglob("*.html")}


@pytest.mark.parametrize("source", MODULES, ids=lambda path: str(path.relative_to(ROOT)))
def test_each_public_name_has_a_page(source, pages):
    module = ".".join(source.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    [names] = re.findall(r"^__all__ = (\[.*?\])", source.read_text(encoding="utf-8"), re.M | re.S)
    titles = set(re.findall(r'<h1 id="([\w.]+)"', "".join(pages.values())))
    assert {module, *(f"{module}.{name}" for name in ast.literal_eval(names))} - titles == set()


def test_no_doctest_is_shown_as_a_quotation(pages):
    assert [path for path, html in pages.items() if "<blockquote>" in html] == []


def test_the_search_covers_the_manual_but_no_source_file():
    index = json.loads((SITE / "search/search_index.json").read_text(encoding="utf-8"))
    searched = {urldefrag(entry["location"]).url for entry in index["docs"]}
    assert {"missing.html", "reference/pypool/function/max_pool.html"} <= searched
    assert [page for page in searched if page.endswith((".py.html", ".h.html"))] == []


def test_no_page_loads_anything_from_elsewhere(pages):
    loaded = {
        (path.parent / address).resolve()
        for path, html in pages.items()
        if path.name != "404.html"  # whose addresses start at the server's root
        for address in re.findall(r'<(?:script|link|img)\b[^>]* (?:src|href)="([^"]+)"', html)
    }
    assert SITE / "speed.svg" in loaded
    assert [path for path in loaded if not path.is_file()] == []


@pytest.mark.parametrize(
    ("page", "target", "text"),
    [
        ("index.html", "LICENSE.html", "Permission is hereby granted"),
        ("architecture.html", "pyx.html", 'href="statistics.html#accuracy"'),
        ("performance.html", "benchmarks/RESULTS.html", 'href="../performance.html"'),
        ("embedding.html", "examples/embed.html", 'href="embed/pool.c.html"'),
        ("examples.html", "examples/geotiff_overviews.py.html", "write_overviews"),
    ],
)
def test_a_link_out_of_docs_leads_to_that_file(page, target, text, pages):
    assert target in {
        urldefrag(link).url for link in re.findall('href="(.*?)"', pages[SITE / page])
    }
    assert text in pages[SITE / target]


def test_broken_links_and_anchors_fail_the_build(python, tmp_path):
    for name in ("docs", "examples", "benchmarks", "pypool", "pyx"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.so"))
    for name in ("mkdocs.yml", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    broken = {
        "README.md": "docs/windows.md#absent-heading",
        "docs/windows.md": "absent.md",
        "docs/dask.md": "../examples/absent.py",
        "docs/cuda.md": "../pyx/README.md#absent-section",
    }
    for page, link in broken.items():
        with (tmp_path / page).open("a", encoding="utf-8") as file:
            file.write(f"\n[broken]({link})\n")
    process = python("-m", "mkdocs", "build", check=False)
    assert process.returncode == 1
    assert f"Aborted with {len(broken)} warnings" in process.stdout + process.stderr
