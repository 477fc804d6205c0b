"""The manual keeps up with the code."""

import re
from pathlib import Path

import pytest

from sc2agents.methods import METHODS
from sc2agents.runs.config import Config

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_option_is_documented():
    text = (ROOT / "docs/options.md").read_text(encoding="utf-8")
    names = {name for algo in METHODS for name in Config.of({"algo": algo}).flat()}
    assert [name for name in sorted(names) if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "name", ["environments.md", "algorithms.md", "training.md", "extending.md"]
)
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL
    )
    scope = {}
    exec("\n".join(blocks).replace("200_000", "500"), scope)
    assert scope["obs"] in scope["env"].observation_space
