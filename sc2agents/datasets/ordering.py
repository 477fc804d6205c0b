"""Which episode each row of a log belongs to, and where in it. Logs get sorted and joined, so the
rows' own order is trusted only where nothing speaks against it."""

import numpy as np

from sc2agents.datasets.cells import Cells
from sc2agents.datasets.columns import Columns
from sc2gym.batch import Array

NUMBER = "transition_number"
_OWN_IDS = "If logs were joined, give each episode an id of its own."
# Games that take turns leave at least this share of an id's stretches one row long.
_TAKING_TURNS = 0.4


class Ordering:
    """Of N rows in E episodes."""

    def __init__(self, cells: Cells, columns: Columns, is_step: Array) -> None:
        """`is_step` [N] is False for a closing row."""
        self._cells, self._id = cells, columns.places["episode_id"]
        self.warnings: list[str] = []
        self.episode, self._names = cells.labels(self._id)  # [N], counted as they first appear
        if "" in self._names:
            nameless = self.episode == self._names.index("")
            cells.refuse(nameless, self._id, "the id is missing. Give it on every row.")
        self.rows = np.argsort(self.episode, kind="stable")  # [N]: episode by episode
        self.sizes = np.bincount(self.episode)  # [E]
        self.is_numbered = NUMBER in columns.places and self._sort(columns.places[NUMBER], is_step)
        if not self.is_numbered:
            self._check_direction(columns.counters)
        self.last = self.rows[self.sizes.cumsum() - 1]  # [E]: each episode's last row

    def _sort(self, column: int, is_step: Array) -> bool:
        """False if the column is empty."""
        numbers, refuse = self._cells.counts(column), self._cells.refuse
        if np.isnan(numbers).all():
            return False
        refuse(np.isnan(numbers) & is_step, column, "{} is not a number. Fill it in.")
        self.rows = np.lexsort([~is_step, numbers, self.episode])  # NaN sorts last
        rises = np.where(is_step, self._rises(numbers), np.nan)
        problem = f"its episode has a step {{}} already. {_OWN_IDS} Delete a row that is doubled."
        refuse(rises == 0, column, problem)
        skips = rises > np.nanmin(rises, initial=np.inf)
        # One count that runs through interleaved episodes skips in each, yet misses nothing.
        if skips.any() and np.ptp(np.diff(np.sort(numbers[~np.isnan(numbers)]))):
            self.warnings.append(
                f"{NUMBER} skips on line {self._cells.table.lines[skips.argmax()]}. If rows are "
                "missing, the step before them gets the wrong next state."
            )
        return True

    def _rises(self, values: Array) -> Array:
        """[N]: each row's value less that of the row before it in its episode, or NaN."""
        rises = np.empty(len(values))
        rises[self.rows] = np.diff(values[self.rows], prepend=np.nan)
        rises[self.rows[self.sizes.cumsum() - self.sizes]] = np.nan
        return rises

    def _check_direction(self, counters: list[int]) -> None:
        for column in counters:
            self._cells.refuse(
                self._rises(self._cells.counts(column)) < 0,
                column,
                f"the episode goes back to {{}}. To sort by this column, name it {NUMBER}. "
                f"{_OWN_IDS}",
            )
        ids = np.array([float(name) if name.isdecimal() else np.nan for name in self._names])
        if len(ids) > 2 and (np.diff(ids) < 0).all():
            self.warnings.append(
                "The ids count down. Each episode's rows are still taken to run forwards. If they "
                f"do not, number them in a column {NUMBER}."
            )

    def check_unjoined(self, is_marked: Array) -> None:
        """Refuse an id that seems to start again. `is_marked` [E]: the file says that it ends."""
        if self.is_numbered:
            return
        table = self._cells.table
        part = np.searchsorted(table.repeats, table.lines)  # [N]: between which headers
        opens_part = np.diff(part, prepend=part[0]) > 0
        opens_stretch = np.diff(self.episode, prepend=-1) != 0
        crosses_header = self._rises(part) > 0
        again = opens_stretch & ~np.isnan(self._rises(part))
        if opens_part.any() and not self.episode[opens_part].any():  # all open with the first id
            again |= opens_part
        # Where ends are marked, one in mid-episode would have shown the join.
        if not again.any() or is_marked[np.unique(self.episode[again])].mean() > 0.5:
            return
        stretches = np.diff(np.flatnonzero(opens_stretch), append=len(part))
        if (stretches == 1).mean() < _TAKING_TURNS or crosses_header[again].all():
            self._cells.refuse(
                again,
                self._id,
                f"the id {{}} starts again. {_OWN_IDS} If the episode goes on, number its steps in "
                f"a column {NUMBER}.",
            )
