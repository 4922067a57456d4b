"""Bring the README, and each file outside docs/ that a page links to, into the site.

Links are written for the repository. Here they are pointed at the same files' places in the site.
One to a file that does not exist is left for MkDocs to report.
"""

from __future__ import annotations

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
# Code comes first, so that what only looks like a link in it is passed over.
CODE_OR_LINK = re.compile(r"(?s:```.*?```)|`[^`\n]*`|(?<=\]\()(?P<target>[\w./-]+)(?=[#)])")
LANGUAGES = {".py": "python", ".pyx": "cython", ".f90": "fortran", ".h": "c", ".cu": "cuda"}
# The search box would rank a file of code above the manual, and show all of it as one result.
UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n"


def on_files(files: Files, config: MkDocsConfig) -> None:
    pending = [README, *(DOCS / page.src_uri for page in files.documentation_pages())]
    seen = set(pending)
    while pending:
        path = pending.pop()
        markdown, targets = relinked(path)
        if path.is_relative_to(DOCS):
            files.src_uris[site_path(path)].content_string = markdown
        else:
            listed = InclusionLevel.NOT_IN_NAV
            files.append(
                File.generated(config, site_path(path), content=markdown, inclusion=listed)
            )
        outside = {target for target in targets if not target.is_relative_to(DOCS)}
        pending += sorted(outside - seen)
        seen |= outside


def site_path(path: Path) -> str:
    if path == README:
        return "index.md"
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # The theme would take a page named README for the index of its section.
    name = path.relative_to(ROOT).as_posix().removesuffix("/README.md")
    return f"{name.removesuffix('.md')}.md"


def as_markdown(path: Path) -> str:
    """A page as it is, a folder as a list of links, and any other file as code."""
    title = f"# {path.relative_to(ROOT).as_posix()}\n\n"
    if path.is_dir():
        names = sorted(file.name for file in path.iterdir() if file.is_file())
        return title + "".join(f"- [{name}]({path.name}/{name})\n" for name in names)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return text
    language = LANGUAGES.get(path.suffix, path.suffix[1:])
    return f"{UNSEARCHED}{title}```{language}\n{text}```\n"


def relinked(path: Path) -> tuple[str, list[Path]]:
    """The page for `path`, and the files that it links to."""
    targets = []

    def relink(match: re.Match[str]) -> str:
        if (
            not match["target"]
            or not (target := (path.parent / match["target"]).resolve()).exists()
        ):
            return match[0]
        targets.append(target)
        return posixpath.relpath(site_path(target), posixpath.dirname(site_path(path)) or ".")

    return CODE_OR_LINK.sub(relink, as_markdown(path)), targets
