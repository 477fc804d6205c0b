"""The templates of the replay viewer and the report: single files that ask nothing of a network."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

BACKENDS = {
    "sim": "sim (our simulator, not StarCraft II)",
    "standin": "standin (our simulator behind the game's protocol, not StarCraft II)",
    "sc2": "sc2 (the real game)",
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sc2agents", "pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> Iterator[str]:
    """Streams the page, so a value may be a generator of any length. Text is escaped."""
    return _TEMPLATES.get_template(template).generate(**values)


def write_page(path: Path, template: str, **values: Any) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(render(template, **values))
