"""Reads a CSV log into a `Dataset`. docs/offline.md describes the format."""

import functools
from pathlib import Path

import numpy as np
from gymnasium import spaces

from sc2agents.datasets.cells import Cells
from sc2agents.datasets.choices import Choices
from sc2agents.datasets.columns import Columns, is_known
from sc2agents.datasets.dataset import Dataset, steps_within
from sc2agents.datasets.ordering import Ordering
from sc2agents.datasets.roles import Given, mapping_hint
from sc2agents.datasets.table import Table
from sc2agents.envs.spaces import describe
from sc2gym.batch import Array
from sc2gym.errors import UsageError

_ENDS = ("terminated", "truncated", "done")
_SHORTEST_LIMIT, _FEWEST_AT_LIMIT = 10, 3


def read_csv(
    path: str | Path,
    num_actions: int | None = None,
    time_limit: int | None = None,
    columns: Given | None = None,
    env_limit: int | None = None,
) -> Dataset:
    """Episodes of `time_limit` steps timed out, unless the file says how they ended. 0 is no limit,
    and None has it inferred, with the help of `env_limit`, the environment's own."""
    table = Table(Path(path).expanduser(), functools.partial(is_known, given=columns or {}))
    log = _Log(table, Columns(table, columns or {}), num_actions)
    log.find_episodes(env_limit if time_limit is None else time_limit)
    return log.dataset(log.terminal(time_limit, env_limit))


class _Log:
    """The checked values of a file's N rows, and the E episodes that they make."""

    def __init__(self, table: Table, columns: Columns, num_actions: int | None) -> None:
        self.table, self.columns, self.places = table, columns, columns.places
        cells = self.cells = Cells(table, self.places["action"])
        if not len(table.lines):
            raise self._no_transitions()
        self.notes = columns.notes()
        self.warnings = [
            "The features' numbers have gaps. Is a column missing?"
        ] * columns.has_gaps()

        self.states = cells.features(columns.state, required=True)  # [N, F]
        self.later = self.states  # [N, F]: the next states, on the rows that have them
        self.has_later: Array = np.zeros(len(self.states), bool)
        if columns.next_state:
            self.later = cells.features(columns.next_state, required=False)
            self.has_later = ~np.isnan(self.later.sum(1))
            size, later_size = self.states.shape[1], self.later.shape[1]
            if size != later_size and self.has_later.any():
                raise columns.fault(f"a state has {size} numbers, but a next state {later_size}.")
        actions = cells.numbers(self.places["action"], "Actions are 0, 1, 2...")
        self.rewards = cells.numbers(self.places["reward"])
        cells.check_decimal_marks()
        self.is_step = ~np.isnan(actions)  # [N]: not a closing row
        self.flags = {role: cells.flags(self.places[role]) for role in _ENDS if role in self.places}
        self.ordering = Ordering(cells, columns, self.is_step)
        self.choices = Choices(cells, columns, actions, num_actions)

    def _no_transitions(self) -> UsageError:
        return UsageError(
            f"{self.table.path} holds no transition below its header, on line "
            f"{self.table.header_line}. One needs a state, an action, a reward and what followed."
        )

    def _strays(self, rows: Array) -> Array:
        """[N]: whether the next state of each of `rows` is other than the state after it there."""
        strays = np.zeros(len(rows), bool)
        if self.has_later.any():
            for later, states in zip(self.later.T, self.states.T, strict=True):
                strays[:-1] |= ~np.isclose(later[rows[:-1]], states[rows[1:]])
        return strays & self.has_later[rows]

    def find_episodes(self, limit: int | None) -> None:
        ordering, rows = self.ordering, np.arange(len(self.states))
        self.is_delimited = "episode" in self.places or ordering.is_numbered
        is_marked = np.any([np.zeros(len(rows), bool), *self.flags.values()], axis=0)
        self.is_in_pieces = False  # whether an episode may be only a part of what was played
        if "episode" in self.places:
            ordering.by_ids()
        elif ordering.is_numbered:
            ordering.by_ends(is_marked, self.has_later, None)
        else:
            strays = self._strays(rows) & ~is_marked
            if not self.flags and self.is_step.all() and (strays.any() or not self.has_later.any()):
                raise self.columns.fault(
                    "no column says where an episode ends. Name one with "
                    f"{mapping_hint('done')}, or one of episode ids with {mapping_hint('episode')}."
                )
            self.is_in_pieces = bool(strays.any())
            marks_time_outs = self.flags.keys() - {"terminated"}
            ordering.by_ends(is_marked | strays, self.has_later, None if marks_time_outs else limit)
        if not (self.flags and self.has_later.any()):  # or else each row stands by itself
            ordering.check_mostly_whole()
        self._check_ends()
        ordering.check_unjoined(self._any(is_marked | ~self.is_step))

    def _check_ends(self) -> None:
        ordering, rewards, refuse = self.ordering, self.rewards, self.cells.refuse
        closes = np.zeros(len(rewards), bool)
        closes[ordering.last] = True
        closes &= ~self.is_step & (np.nan_to_num(rewards) == 0)
        problem = "{} is not a number. Only an episode's last row may hold a state alone."
        refuse(~self.is_step & ~closes, self.places["action"], problem)
        refuse(np.isnan(rewards) & ~closes, self.places["reward"], problem)
        self.rewards = np.nan_to_num(rewards)

        self.is_final = np.zeros_like(closes)  # [N]: an episode's last step, or its closing row
        steps = ordering.sizes - closes[ordering.last]
        last_step = np.repeat(steps - 1, ordering.sizes)
        self.is_final[ordering.rows] = steps_within(ordering.sizes) >= last_step
        problem = "the episode ends here, yet has later steps. Give each episode an id of its own."
        for role, flags in self.flags.items():
            refuse(flags & ~self.is_final, self.places[role], problem)

    def _any(self, rows: Array) -> Array:
        """From [N] bool to [E]."""
        return np.bincount(self.ordering.episode, rows) > 0

    def terminal(self, time_limit: int | None, env_limit: int | None) -> Array:
        """[E]: whether nothing follows each episode, or else it was cut short."""
        marked = {role: self._any(flags) for role, flags in self.flags.items()}
        if "terminated" in marked:
            self.notes.append("Episode ends: terminal where terminated")
            return marked["terminated"]
        # Without a mark, an end is one that an id, a count or a closing row shows.
        ended = marked.get("done", self.is_delimited | self._any(~self.is_step))
        where = "where done" if "done" in marked else "at the end"
        if "truncated" in marked:
            self.notes.append(f"Episode ends: terminal {where}, unless truncated")
            return ended & ~marked["truncated"]
        lengths = np.bincount(self.ordering.episode, self.is_step + self.ordering.missing)
        limit = _likely_limit(lengths, env_limit) if time_limit is None else time_limit
        reading = f", but a time-out at {limit:,} steps" if limit else ", with no time-out"
        remedy = ". The file does not say; --set time_limit=N overrules" * (time_limit is None)
        self.notes.append(f"Episode ends: terminal {where}{reading}{remedy}")
        return ended & (lengths < (limit or np.inf))  # type: ignore[no-any-return]

    def dataset(self, terminal: Array) -> Dataset:
        ordering, lines = self.ordering, self.table.lines
        episode, is_last = ordering.episode, np.zeros(len(lines), bool)
        is_last[ordering.last] = True
        breaks = np.empty_like(is_last)  # [N]: the episode's next row is not this step's outcome
        skips = np.roll(ordering.missing[ordering.rows] > 0, -1)
        breaks[ordering.rows] = skips | self._strays(ordering.rows)
        breaks = (breaks | is_last) & self.is_step
        ends = self.is_step & self.is_final & terminal[episode]
        # Such a step gets a row for its next state. After a terminal one, that is never valued.
        is_doubled = breaks & (self.has_later | ends)
        dangles = breaks & ~is_doubled
        is_live = self.is_step & ~dangles
        if not is_live.any():
            raise self._no_transitions()

        # Sorted by their contents, episodes come out the same whatever their ids and places.
        contents = (self.states.sum(1), self.choices.actions, self.rewards)
        totals = [np.bincount(episode[ordering.rows], each[ordering.rows]) for each in contents]
        kept = np.lexsort(totals)
        kept = kept[self._any(is_live)[kept]]
        firsts, sizes = (ordering.sizes.cumsum() - ordering.sizes)[kept], ordering.sizes[kept]
        rows = ordering.rows[np.repeat(firsts, sizes) + steps_within(sizes)]
        rows = np.repeat(rows, 1 + is_doubled[rows])
        is_second = np.diff(rows, prepend=-1) == 0
        live, states = is_live[rows] & ~is_second, np.ascontiguousarray(self.states[rows])
        takes_later = is_second & self.has_later[rows]
        states[takes_later] = self.later[rows[takes_later]]

        left_out = self.table.left_out | {
            "the last step of an episode cut short, with no next state": lines[dangles & is_last],
            "a step before missing rows, with no next state": lines[dangles & ~is_last],
            "an episode with no step": lines[~self._any(self.is_step)[episode]],
        }
        probabilities = self._probabilities(self.is_in_pieces or bool((breaks & ~is_last).any()))
        space = spaces.Box(-np.inf, np.inf, states.shape[1:])
        return Dataset(
            interface=describe(space, spaces.Discrete(self.choices.count)),
            inputs={"observation": states},
            actions=(self.choices.actions[rows] * live)[:, None],
            rewards=(self.rewards[rows] * live).astype(np.float32),
            waits=np.ones(len(rows), np.float32),
            terminated=ends[rows] & live,
            live=live,
            probabilities=None if probabilities is None else probabilities[rows],
            starts=np.r_[np.flatnonzero(np.diff(episode[rows], prepend=-1)), len(rows)],
            returns=totals[-1][kept],
            notes=(*self.notes, *self.choices.notes),
            warnings=(*self.warnings, *ordering.warnings, *self.choices.warnings),
            left_out={reason: lines for reason, lines in left_out.items() if len(lines)},
        )

    def _probabilities(self, is_broken: bool) -> Array | None:
        if not is_broken:
            return self.choices.probabilities
        self.notes.append(
            "Some rows do not go on from the row before. No step is learned across such a break, "
            "returns are of the rows at hand, and there are no off-policy estimates."
        )
        return None


def _likely_limit(lengths: Array, env_limit: int | None) -> int:
    """The greatest length, if that is the environment's limit, or if episodes pile up there as
    they do against a clock; else 0."""
    distinct, counts = np.unique(lengths, return_counts=True)
    longest = int(distinct[-1])
    if env_limit and 0 <= longest - env_limit <= 1:  # some loggers give the last state an action
        return longest
    piled = len(distinct) > 1 and counts[-1] >= max(_FEWEST_AT_LIMIT, 2 * counts[-2])
    return longest if piled and longest >= _SHORTEST_LIMIT else 0
