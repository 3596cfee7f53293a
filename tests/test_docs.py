"""Every Python block in the README and the manual runs, a page at a time."""

import re
from pathlib import Path

import pytest

import skroc

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(PAGES[page])], ids=lambda p: p.name
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, names = BLOCK.findall(PAGES[page]), {}
    assert len(blocks) == PAGES[page].count("```python")
    for block in blocks:
        exec(compile(block, page.name, "exec"), names)


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"auto\w+:: (\w+)", PAGES[ROOT / "docs" / "api.md"])
    assert sorted(listed) == sorted(skroc.__all__)


def test_the_readmes_links_lead_somewhere():
    targets = re.findall(r"\]\(([^)#]+)", PAGES[ROOT / "README.md"])
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
