"""Run the examples of a docstring or of a Markdown page."""

import doctest
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r"^```(?:python|pycon)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def _run_session(text, title, names):
    """The ``>>>`` prompts in `text` must print what it shows. Gives the names afterwards."""
    session = doctest.DocTestParser().get_doctest(text, names, title, title, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    failed, attempted = runner.run(session, clear_globs=False)
    assert attempted and not failed, text
    return session.globs


def run_docstring(public, **names):
    """The docstring of a module, class or function has an example, which works given `names`."""
    _run_session(public.__doc__, public.__name__, names)


def run_examples(page, wanted=lambda block: True):
    """Run the `wanted` Python blocks in order, in one namespace, and return how many there were."""
    blocks = list(filter(wanted, _BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))))
    names = {}
    for block in blocks:
        if block.startswith(">>>"):
            names = _run_session(block, page, names)
        else:
            exec(compile(block, page, "exec"), names)
    return len(blocks)
