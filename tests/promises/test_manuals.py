"""The programs in each released manual still run, without a warning.

`manuals/` holds each release's code blocks by page, but for those that a later
release repeats.
"""

import re
from pathlib import Path

import pytest

PAGES = {
    f"{path.stem}-{page}": re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)
    for path in sorted(Path(__file__).with_name("manuals").glob("*.md"))
    for page, text in re.findall(
        r"^## (\S+)\n(.*?)(?=^## |\Z)", path.read_text("utf-8"), re.S | re.M
    )
}


@pytest.mark.parametrize("page", PAGES)
def test_a_released_page_still_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = "\n".join(PAGES[page])
    assert "skroc" in program
    exec(compile(program, page, "exec"), {})
