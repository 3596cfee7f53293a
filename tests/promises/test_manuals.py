"""The programs in each released manual still run, without a warning.

`manuals/` holds each release's code blocks by page, but for those that a later
release repeats. A page that today's manual repeats is left to `test_docs.py`.
"""

import re
from pathlib import Path

import pytest

from tests.test_docs import BLOCK, PAGES


def program(page):
    return "\n".join(code for code, _ in BLOCK.findall(page))


CURRENT = {program(text) for text in PAGES.values()}
PROGRAMS = {
    f"{path.stem}-{page}": program(text)
    for path in sorted(Path(__file__).with_name("manuals").glob("*.md"))
    for page, text in re.findall(
        r"^## (\S+)\n(.*?)(?=^## |\Z)", path.read_text("utf-8"), re.S | re.M
    )
}


@pytest.mark.parametrize(
    "page", [page for page in PROGRAMS if PROGRAMS[page] not in CURRENT]
)
def test_a_released_page_still_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "skroc" in PROGRAMS[page]
    exec(compile(PROGRAMS[page], page, "exec"), {})
