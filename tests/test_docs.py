"""Every Python block in the README and the manual runs, and prints what is shown."""

import re
from pathlib import Path

import pytest

import skroc

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(
    r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
NUMBER = re.compile(r"\d+(?:\.\d*)?(?:e[-+]\d+)?")


def words_and_numbers(text):
    return NUMBER.sub(" # ", text).split(), [float(n) for n in NUMBER.findall(text)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(PAGES[page])], ids=lambda p: p.name
)
def test_code_blocks_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks, names = BLOCK.findall(PAGES[page]), {}
    assert len(blocks) == PAGES[page].count("```python")
    for block, shown in blocks:
        exec(compile(block, page.name, "exec"), names)
        words, numbers = words_and_numbers(capsys.readouterr().out)
        # Solvers differ in their last digits between versions of the dependencies.
        assert (
            words,
            pytest.approx(numbers, rel=0.01, abs=0.002),
        ) == words_and_numbers(shown)


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"auto\w+:: (\w+)", PAGES[ROOT / "docs" / "api.md"])
    assert sorted(listed) == sorted(skroc.__all__)


def test_the_readmes_links_lead_somewhere():
    targets = re.findall(r"\]\(([^)#]+)", PAGES[ROOT / "README.md"])
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
