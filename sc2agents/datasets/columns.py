"""The columns of a log in the format of Intel's Coach, found by name."""

import dataclasses
import re

from sc2agents.datasets.table import Table
from sc2gym.errors import UsageError

_REQUIRED = ("episode_id", "action", "reward")
_OPTIONAL = ("transition_number", "all_action_probabilities", "terminated", "truncated")
_BY_LETTERS = {name.replace("_", ""): name for name in _REQUIRED + _OPTIONAL}
_FEATURE = "state_feature_"
_COUNTER = re.compile(r"(time|episode)?[ _]?step[ _]?(number|index|idx|id)?", re.IGNORECASE)


def known_name(text: str) -> str | None:
    """The format's name for a header cell, whatever its case and spacing."""
    words = re.sub(r"[\W_]+", "_", text.casefold()).strip("_")
    if feature := re.fullmatch(r"state_?feature_?([^_].*)", words):
        return _FEATURE + re.sub(r"(?<!\d)0+(?=\d)", "", feature[1])
    return _BY_LETTERS.get(words.replace("_", ""))


def _natural_order(name: str) -> list[tuple[int, str]]:
    """Puts 10 after 9."""
    return [(len(run) if run.isdecimal() else 0, run) for run in re.split(r"(\d+)", name)]


@dataclasses.dataclass(frozen=True)
class Columns:
    places: dict[str, int]  # in the header, by the format's names
    features: list[str]  # in the order of an observation
    ignored: list[str]
    counters: list[int]  # the places of ignored columns that seem to count an episode's steps

    @classmethod
    def of(cls, table: Table) -> "Columns":
        where, ignored = f"{table.path}, line {table.header_line}", []
        places: dict[str, int] = {}
        for place, text in enumerate(table.header):
            name = known_name(text)
            if name is None:
                ignored += [text] if text else []
            elif places.setdefault(name, place) != place:
                raise UsageError(
                    f"{where}: columns {places[name] + 1} and {place + 1} are both {name}. "
                    "Rename or remove one."
                )
        features = sorted((n for n in places if n.startswith(_FEATURE)), key=_natural_order)
        missing = [name for name in _REQUIRED if name not in places]
        if missing := missing + ([] if features else [f"{_FEATURE}0"]):
            raise UsageError(
                f"{where}: the header has no column {' or '.join(missing)}. It needs episode_id, "
                f"action, reward, and {_FEATURE}0, {_FEATURE}1 and so on."
            )
        counters = [place for place, text in enumerate(table.header) if _COUNTER.fullmatch(text)]
        return cls(places, features, ignored, counters)

    @property
    def suffixes(self) -> list[str]:
        return [name.removeprefix(_FEATURE) for name in self.features]

    def has_gaps(self) -> bool:
        """Whether the features are numbered, with some number skipped."""
        suffixes = self.suffixes
        if not all(suffix.isdecimal() and len(suffix) < 10 for suffix in suffixes):
            return False
        return int(suffixes[-1]) - int(suffixes[0]) >= len(suffixes)
