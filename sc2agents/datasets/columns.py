"""What each column of a log holds, going by its name or by the option `columns`."""

import fnmatch
import re
from collections.abc import Mapping, Sequence

from sc2agents.datasets.roles import Given, mapping_hint
from sc2agents.datasets.summary import listed
from sc2agents.datasets.table import Table, plain
from sc2gym.errors import UsageError

# Each role takes the first of its names that is still free, or its plural. So a lone `terminal`
# is read as Gym's `done`, which may be a time-out.
_NAMES = {
    "action": "action actionid actionindex actionidx actiontaken actiont act a at",
    "reward": "reward stepreward rewardt rew r rt",
    "episode": "episodeid episode episodenumber episodenum episodeno episodeindex episodeidx "
    "epsid ep trajectoryid trajectory trajid",
    "step": "transitionnumber episodestep stepnumber stepnum stepindex stepidx stepid timestep "
    "step",
    "done": "done isdone donet gameover terminal isterminal",
    "terminated": "terminated isterminated termination terminal isterminal",
    "truncated": "truncated istruncated truncation timeout timelimittruncated",
    "probabilities": "allactionprobabilities actionprobabilities",
}
_SPELLINGS = {
    role: [name + s for name in names.split() for s in ("", "s")[: 1 + (len(name) > 2)]]
    for role, names in _NAMES.items()
}
_KNOWN = {name for names in _SPELLINGS.values() for name in names}

_COACH = re.compile(r"statefeature.+")
_ROW_NUMBER = re.compile(r"|index|unnamed\d+")  # as pandas writes it
_NEXT = re.compile(r"next|^new|prime$")
_FILLER = re.compile(r"^(current|curr|cur|old)?((state|observation|obs)s?(feature)?)?")
_SAYS_STATE = re.compile(r"(?i:(state|observation|obs)s?)(?![a-z])|[sS][\W_]*\d*$")
# Words of what a logger adds, which the agent did not see and which may give the future away.
_DOUBTFUL = re.compile(
    r"reward|return|score|action|prob|value|loss|epsilon|episode|step|time|date|seed|info|prev|"
    r"policy|agent|worker|done|^q[\d_]*$|^(t|run|trial|env|game)$|id$"
)


def is_known(text: str, given: Given) -> bool:
    """Whether a line that holds this cell is likely to be the header."""
    name = plain(text)
    is_given = any(name == plain(each) for names in given.values() for each in names)
    return name in _KNOWN or is_given or bool(_COACH.fullmatch(name))


class Columns:
    """Columns are given by their place in the header."""

    def __init__(self, table: Table, given: Given) -> None:
        self._table, self._names = table, [plain(text) for text in table.header]
        chosen = {role: self._matching(role, names) for role, names in given.items()}
        taken = {place for places in chosen.values() for place in places}
        self._free = [
            place
            for place, name in enumerate(self._names)
            if place not in taken and not _ROW_NUMBER.fullmatch(name)
        ]
        self.places: dict[str, int] = {}  # by role, for all but the states
        for role, spellings in _SPELLINGS.items():
            if role == "step" and "episode" not in self.places:
                spellings = [*spellings, "t"]
            places = chosen[role] if role in chosen else self._claim(spellings)  # type: ignore[index]
            if len(places) > 1:
                first, second = (place + 1 for place in places[:2])
                raise self.fault(f"columns {first} and {second} are both {role}. Keep one.")
            if places:
                self.places[role] = places[0]
        for role in ("action", "reward"):
            if role not in self.places:
                raise self.fault(
                    f"the header has no column {role}, only {listed(table.header, 20)}. Name it "
                    f"with {mapping_hint(role)}."
                )
        self.state, self.next_state = self._states(chosen.get("state"), chosen.get("next_state"))

    def fault(self, problem: str) -> UsageError:
        return UsageError(f"{self._table.path}, line {self._table.header_line}: {problem}")

    def shown(self, places: Sequence[int]) -> str:
        return listed([self._table.header[place] for place in places])

    def notes(self) -> list[str]:
        """How the header was understood."""
        roles = [f"{role} = {self.shown([place])}" for role, place in self.places.items()]
        used = {*self.places.values(), *self.state, *self.next_state}
        ignored = [p for p, text in enumerate(self._table.header) if text and p not in used]
        lists = {"State, in this order": self.state, "Next state": self.next_state}
        lists["Ignored columns"] = ignored
        lines = [f"{title}: {self.shown(places)}" for title, places in lists.items() if places]
        return [f"Columns: {', '.join(roles)}", *lines]

    def has_gaps(self) -> bool:
        """Whether the features are numbered, with some number skipped."""
        numbers = self._numbers(self.state)
        return bool(numbers) and max(numbers) - min(numbers) >= len(numbers)

    def _matching(self, role: str, patterns: Sequence[str]) -> list[int]:
        places: list[int] = []
        for pattern in patterns:
            wanted = "*".join(map(plain, pattern.split("*")))
            found = [p for p, name in enumerate(self._names) if fnmatch.fnmatchcase(name, wanted)]
            exact = [place for place in found if self._table.header[place] == pattern.strip()]
            if not found:
                raise self.fault(
                    f"columns.{role} names {pattern!r}, but the header has only "
                    f"{listed(self._table.header, 20)}."
                )
            places += exact or self._in_order(found)
        return places

    def _claim(self, spellings: Sequence[str]) -> list[int]:
        for spelling in spellings:
            if places := [place for place in self._free if self._names[place] == spelling]:
                self._free = [place for place in self._free if place not in places]
                return places
        return []

    def _states(
        self, state: list[int] | None, later: list[int] | None
    ) -> tuple[list[int], list[int]]:
        """The columns of the state, and those of the next state if it is logged."""
        self._free = [place for place in self._free if not self._is_next_of_a_role(place)]
        twins = {_stem(self._names[p]): p for p in self._free if _NEXT.search(self._names[p])}
        state = state or self._guess_state(twins)
        if len({self._table.header[place].casefold() for place in state}) < len(state):
            raise self.fault(f"two columns of the state have one name: {self.shown(state)}.")
        if later is None:
            later = [twins[stem] for p in state if (stem := _stem(self._names[p])) in twins]
            later = [] if {*later} & {*state} else list(dict.fromkeys(later))
        if later and len(later) != len(state):
            raise self.fault(
                f"the state is {self.shown(state)}, but the next state is {self.shown(later)}. "
                f"Pair them with {mapping_hint('state')} and {mapping_hint('next_state')}."
            )
        return state, later

    def _is_next_of_a_role(self, place: int) -> bool:
        """Such as the next_action of a SARSA log."""
        name = self._names[place]
        return any(name.replace("next", "") == self._names[p] for p in self.places.values())

    def _guess_state(self, twins: Mapping[str, int]) -> list[int]:
        names, header = self._names, self._table.header
        coach = [p for p in self._free if _COACH.fullmatch(names[p]) and "next" not in names[p]]
        if coach:
            return sorted(coach, key=lambda place: _natural_order(header[place]))
        declared = {p for p in self._free if _SAYS_STATE.match(header[p])}
        paired = {p for p in self._free if twins.get(_stem(names[p]), p) != p}
        stems = {_stem(names[place]) for place in paired}
        doubtful = {p for stem, p in twins.items() if stem not in stems and "next" in names[p]}
        if paired:
            state = (paired | declared) - {*twins.values()}
        else:
            extras = {p for p in self._free if _DOUBTFUL.search(names[p])} - declared
            state = {*self._free} - extras - doubtful
            if not state or state != declared:  # or else the names say that the rest are no state
                doubtful |= extras
        if doubtful or not state:
            cause = f"{self.shown(sorted(doubtful))} may or may not be part of the state"
            raise self.fault(
                f"{cause if doubtful else 'no column is left for the state'}. Name all that the "
                f"agent sees with {mapping_hint('state')}, and any next state with "
                f"{mapping_hint('next_state')}."
            )
        return self._in_order(sorted(state))

    def _in_order(self, places: list[int]) -> list[int]:
        """By their numbers if they have them, or else as in the header."""
        numbers = self._numbers(places)
        return [place for _, place in sorted(zip(numbers, places, strict=False))] or places

    def _numbers(self, places: Sequence[int]) -> list[int]:
        """Of names like x0, x1 and x2. Empty for any others."""
        parts = [re.fullmatch(r"(\D*)(\d{1,9})", self._names[place]) for place in places]
        is_one_family = all(parts) and len({part[1] for part in parts if part}) == 1
        return [int(part[2]) for part in parts if part] if is_one_family else []


def _stem(name: str) -> str:
    """What x shares with next_x, and current_state_x with x_next."""
    return _FILLER.sub("", _NEXT.sub("", name, count=1), count=1)


def _natural_order(text: str) -> list[tuple[int, str]]:
    """Puts state_feature_10 after state_feature_9."""
    suffix = re.sub(r"[\W_]+", "_", text.casefold()).partition("feature")[2].strip("_")
    return [(int(run), "") if run.isdecimal() else (0, run) for run in re.split(r"(\d+)", suffix)]
