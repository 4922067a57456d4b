"""Run the Python blocks of a Markdown page."""

import doctest
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
_BLOCK = re.compile(r"^```(?:python|pycon)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_examples(page, wanted):
    """Run the `wanted` blocks in order, in one namespace, and return how many there were.

    A block of ``>>>`` prompts must also print what the page shows.
    """
    blocks = list(filter(wanted, _BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))))
    names = {}
    for block in blocks:
        if block.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(session, clear_globs=False).failed == 0, block
            names = session.globs
        else:
            exec(compile(block, page, "exec"), names)
    return len(blocks)
