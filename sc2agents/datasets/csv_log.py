"""Reads a CSV log into a `Dataset`. docs/offline.md describes the format."""

from pathlib import Path

import numpy as np
from gymnasium import spaces

from sc2agents.datasets.cells import Cells
from sc2agents.datasets.columns import Columns, known_name
from sc2agents.datasets.dataset import Dataset, steps_within
from sc2agents.datasets.ordering import Ordering
from sc2agents.datasets.summary import listed
from sc2agents.datasets.table import Table
from sc2agents.envs.spaces import describe
from sc2gym.batch import Array
from sc2gym.errors import UsageError

MAX_ACTIONS = 16_384
_PROBABILITIES = "all_action_probabilities"
_SUM_TOLERANCE = 0.05  # for probabilities that were rounded
_SHORTEST_LIMIT, _FEWEST_AT_LIMIT = 10, 3


def read_csv(
    path: str | Path, num_actions: int | None = None, time_limit: int | None = None
) -> Dataset:
    """Episodes of `time_limit` steps timed out, unless the file says how they ended. 0 is no limit,
    and None has it inferred."""
    table = Table(Path(path).expanduser(), known_name)
    return _Log(table, num_actions).dataset(time_limit)


class _Log:
    """The checked values of a file's N rows, and the E episodes that they make."""

    def __init__(self, table: Table, num_actions: int | None) -> None:
        self.table, self.columns = table, Columns.of(table)
        self.places = self.columns.places
        self.cells = Cells(table, self.places["episode_id"])
        self.notes = [f"Order of state_feature_*: {listed(self.columns.suffixes)}"]
        if self.columns.ignored:
            self.notes.append(f"Ignored columns: {listed(self.columns.ignored)}")
        self.warnings = []
        if self.columns.has_gaps():
            self.warnings.append("The features' numbers have gaps. Is a column missing?")
        if not len(table.lines):
            raise self._no_transitions()

        self.features = np.empty((len(table.lines), len(self.columns.features)), np.float32, "F")
        for index, name in enumerate(self.columns.features):
            values = self.features[:, index] = self.cells.numbers(self.places[name])
            self._refuse(np.isnan(values), name, "{} is not a number. Fill it in.")
        actions, rewards = (self.cells.numbers(self.places[name]) for name in ("action", "reward"))
        self.cells.check_decimal_marks()
        ordering = self.ordering = Ordering(self.cells, self.columns, ~np.isnan(actions))
        self.episode, self.order = ordering.episode, ordering.rows
        self.sizes, self.last = ordering.sizes, ordering.last
        self.warnings += ordering.warnings
        self.acts = self._steps(actions, rewards)  # [N] bool: not a closing row
        self.rewards = np.where(self.acts, rewards, 0.0)
        self._read_actions(np.where(self.acts, actions, 0.0), num_actions)

    def _refuse(self, wrong: Array, name: str, problem: str) -> None:
        self.cells.refuse(wrong, self.places[name], problem)

    def _no_transitions(self) -> UsageError:
        return UsageError(
            f"{self.table.path} holds no transition below its header, on line "
            f"{self.table.header_line}. One needs a state, an action, a reward and what followed."
        )

    def _steps(self, actions: Array, rewards: Array) -> Array:
        closes = np.zeros(len(actions), bool)
        closes[self.last] = True
        closes &= np.isnan(actions) & (np.nan_to_num(rewards) == 0)
        for name, values in (("action", actions), ("reward", rewards)):
            self._refuse(
                np.isnan(values) & ~closes,
                name,
                "{} is not a number. Only an episode's last row may hold a state alone.",
            )
        return ~closes

    def _read_actions(self, actions: Array, given: int | None) -> None:
        self._refuse(actions % 1 != 0, "action", "{} is not a whole number. Actions are 0, 1, 2...")
        count, origin = (given, "num_actions") if given else (MAX_ACTIONS, "the limit")
        lists, has_list = np.zeros((0, 0)), np.zeros_like(self.acts)
        if _PROBABILITIES in self.places:
            lists, has_list = self.cells.lists(self.places[_PROBABILITIES], self.acts)
        if len(lists):
            size = lists.shape[1]
            if size > count or (given and size != given):
                problem = f"it lists {size} actions, but {origin} is {count}. Make them agree."
                self._refuse(has_list, _PROBABILITIES, problem)
            count, origin = size, f"the length of {_PROBABILITIES}"
        self._refuse(
            (actions < 0) | (actions >= count),
            "action",
            f"{{}} is out of range. Actions go from 0 to {count - 1}, since {origin} is {count}.",
        )
        self.actions = actions.astype(np.int64)
        self.num_actions = count if given or len(lists) else int(self.actions.max()) + 1
        if not (given or len(lists)):
            self.notes.append("Actions: as many as the largest implies. --num_actions sets more.")
        self.probabilities = self._probabilities(lists, has_list) if len(lists) else None

    def _probabilities(self, lists: Array, has_list: Array) -> Array | None:
        """[N]: of the action taken."""
        wrong, taken = np.zeros_like(has_list), np.ones(len(has_list))
        wrong[has_list] = (lists.min(1) < 0) | (np.abs(lists.sum(1) - 1) > _SUM_TOLERANCE)
        remedy = "Correct it, or remove the column."
        self._refuse(wrong, _PROBABILITIES, f"{{}} must be at least 0 and add up to 1. {remedy}")
        taken[has_list] = lists[np.arange(len(lists)), self.actions[has_list]]
        self._refuse(taken == 0, _PROBABILITIES, f"{{}} gives the row's action no chance. {remedy}")
        if (lacking := self.acts & ~has_list).any():
            self.warnings.append(
                f"{_PROBABILITIES} is empty on {lacking.sum():,} rows, from line "
                f"{self.table.lines[lacking.argmax()]}, so there will be no off-policy estimates."
            )
            return None
        return taken

    def _flagged(self, name: str) -> Array:
        """[E]: whether this column marks each episode, on its last step or its closing row."""
        flags = self.cells.flags(self.places[name])
        at_end = np.zeros_like(flags)
        at_end[self.order] = steps_within(self.sizes) >= np.repeat(self._lengths() - 1, self.sizes)
        self._refuse(
            flags & ~at_end,
            name,
            "the episode ends here, yet has later steps. Give each episode an id of its own.",
        )
        return np.bincount(self.episode, flags) > 0

    def _lengths(self) -> Array:
        """[E]: the actions in each episode."""
        return self.sizes - ~self.acts[self.last]

    def _terminal(self, time_limit: int | None) -> Array:
        """[E]: whether nothing follows each episode, or else it was cut short."""
        flags = {n: self._flagged(n) for n in ("terminated", "truncated") if n in self.places}
        self.ordering.check_unjoined(np.any([~self.acts[self.last], *flags.values()], axis=0))
        if flags:
            self.notes.append(f"Episode ends: from the column {next(iter(flags))}")
            return flags["terminated"] if "terminated" in flags else ~flags["truncated"]
        lengths = self._lengths()
        limit = _likely_limit(lengths) if time_limit is None else time_limit
        reading = f"a time-out at {limit:,} steps, terminal before" if limit else "all terminal"
        remedy = ". The file does not say; --set time_limit=N overrules" * (time_limit is None)
        self.notes.append(f"Episode ends: {reading}{remedy}")
        return lengths < (limit or np.inf)

    def dataset(self, time_limit: int | None) -> Dataset:
        terminal, is_closed = self._terminal(time_limit), ~self.acts[self.last]
        # Without a closing row, the last step is of use only if no next state is needed.
        dangles = ~is_closed & ~terminal
        lengths = self._lengths() - dangles
        lines = self.table.lines[self.last]
        left_out = self.table.left_out | {
            "the last step of an episode cut short, with no next state": np.sort(lines[dangles]),
            "an episode with no step": np.sort(lines[is_closed & (lengths == 0)]),
        }
        if not lengths.any():
            raise self._no_transitions()

        # Sorted by their contents, episodes come out the same whatever their ids and places.
        contents = (self.features.sum(1), self.actions, self.rewards)
        totals = [np.bincount(self.episode[self.order], values[self.order]) for values in contents]
        kept, returns = np.lexsort(totals), totals[-1]
        kept = kept[lengths[kept] > 0]
        spans = lengths[kept] + 1
        starts = np.concatenate([[0], spans.cumsum()])
        # A terminal step with no closing row gets its own state again, which is never valued.
        steps = np.minimum(steps_within(spans), np.repeat(self.sizes[kept] - 1, spans))
        rows = self.order[np.repeat((self.sizes.cumsum() - self.sizes)[kept], spans) + steps]
        live, terminated = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        live[starts[1:] - 1], terminated[starts[1:] - 2] = False, terminal[kept]

        states = spaces.Box(-np.inf, np.inf, self.features.shape[1:])
        return Dataset(
            interface=describe(states, spaces.Discrete(self.num_actions)),
            inputs={"observation": np.ascontiguousarray(self.features[rows])},
            actions=(self.actions[rows] * live)[:, None],
            rewards=(self.rewards[rows] * live).astype(np.float32),
            terminated=terminated,
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            starts=starts,
            returns=returns[kept],
            notes=tuple(self.notes),
            warnings=tuple(self.warnings),
            left_out={reason: lines for reason, lines in left_out.items() if len(lines)},
        )


def _likely_limit(lengths: Array) -> int:
    """The greatest length, if episodes pile up there as they do against a clock; else 0."""
    distinct, counts = np.unique(lengths, return_counts=True)
    piled = len(distinct) > 1 and counts[-1] >= max(_FEWEST_AT_LIMIT, 2 * counts[-2])
    return int(distinct[-1]) if piled and distinct[-1] >= _SHORTEST_LIMIT else 0
