"""Which episode each row of a log belongs to, and where in it. Logs get sorted and joined, so the
rows' own order is trusted only where nothing speaks against it."""

import numpy as np

from sc2agents.datasets.cells import Cells
from sc2agents.datasets.columns import Columns
from sc2agents.datasets.dataset import steps_within
from sc2agents.datasets.roles import mapping_hint
from sc2gym.batch import Array

_OWN_IDS = "If logs were joined, give each episode an id of its own."
_NO_COUNT = "If this is no count of steps, leave it out with --set columns.step=none."
_SUMS = ("total", "totals", "grand total", "sum", "mean", "average")  # as a spreadsheet adds them
# Games that take turns leave at least this share of an id's stretches one row long.
_TAKING_TURNS = 0.4


class Ordering:
    """Of N rows in E episodes. `by_ids` or `by_ends` finds them."""

    episode: Array  # [N], counted as they first appear
    rows: Array  # [N]: episode by episode
    sizes: Array  # [E]
    last: Array  # [E]: each episode's last row
    missing: Array  # [N]: the steps that the log skips just before each row

    def __init__(self, cells: Cells, columns: Columns, is_step: Array) -> None:
        """`is_step` [N] is False for a closing row."""
        self._cells, self._columns, self._is_step = cells, columns, is_step
        self._id, self._step = columns.places.get("episode"), columns.places.get("step", -1)
        self.warnings: list[str] = []
        self._numbers = cells.counts(self._step) if self._step >= 0 else np.zeros(0)
        self.is_numbered = not np.isnan(self._numbers).all()
        if self.is_numbered:
            problem = f"{{}} is not a number. Fill it in. {_NO_COUNT}"
            cells.refuse(np.isnan(self._numbers) & is_step, self._step, problem)

    def by_ids(self) -> None:
        assert self._id is not None
        episode, names = self._cells.labels(self._id)
        if "" in names:
            nameless = episode == names.index("")
            self._cells.refuse(nameless, self._id, "the id is missing. Give it on every row.")
        if len(names) > 1 and names[-1].casefold() in _SUMS:
            problem = "{} seems to sum up the rows above. Delete this row."
            self._cells.refuse(episode == len(names) - 1, self._id, problem)
        keys = [~self._is_step, self._numbers] if self.is_numbered else []  # NaN sorts last
        self._settle(episode, np.lexsort([*keys, episode]))
        ids = np.array([float(name) if name.isdecimal() else np.nan for name in names])
        if not self.is_numbered and len(ids) > 2 and (np.diff(ids) < 0).all():
            self.warnings.append(
                "The ids count down. Each episode's rows are still taken to run forwards. If they "
                "do not, number them in a column step."
            )

    def by_ends(self, ends: Array, is_vouched: Array, limit: int | None) -> None:
        """For a log without ids. `ends` [N]: the file shows that no later step goes on from this
        row. `is_vouched` [N]: it shows the next state. After `limit` steps, an episode is over."""
        table = self._cells.table
        opens = np.r_[True, (ends[:-1] & self._is_step[1:]) | ~self._is_step[:-1]]
        if self.is_numbered:
            goes_back = (np.diff(self._numbers, prepend=np.nan) <= 0) & self._is_step & ~opens
            self._cells.refuse(
                goes_back & (self._numbers > np.nanmin(self._numbers)) & ~np.roll(is_vouched, 1),
                self._step,
                "the count goes back to {}, which is not where episodes begin. If games take "
                f"turns, name the column of their ids with {mapping_hint('episode')}.",
            )
            opens |= goes_back
        else:  # another header opens another log
            opens |= np.diff(np.searchsorted(table.repeats, table.lines), prepend=0) > 0
            if limit:
                within = steps_within(np.bincount(opens.cumsum() - 1))
                opens |= (within % limit == 0) & self._is_step & ~np.roll(is_vouched, 1)
        self._settle(opens.cumsum() - 1, np.arange(len(opens)))

    def _settle(self, episode: Array, rows: Array) -> None:
        self.episode, self.rows, self.sizes = episode, rows, np.bincount(episode)
        self.last = rows[self.sizes.cumsum() - 1]
        self.missing = np.zeros(len(rows))
        if not self.is_numbered:
            return
        rises = np.where(self._is_step, self._rises(self._numbers), np.nan)
        problem = f"its episode has a step {{}} already. {_OWN_IDS} Delete a row that is doubled."
        self._cells.refuse(rises == 0, self._step, f"{problem} {_NO_COUNT}")
        # One count that runs through interleaved episodes skips in each, yet misses nothing.
        spacing = np.diff(np.sort(self._numbers[self._is_step]))
        if len(spacing) and not np.allclose(spacing, spacing[0] or np.nan):
            strides = rises / np.nanmin(rises, initial=np.inf)
            self.missing = np.nan_to_num(np.round(strides) - 1)

    def check_mostly_whole(self) -> None:
        if np.count_nonzero(self.missing) > (len(self.rows) - len(self.sizes)) / 2:
            problem = f"the count skips to {{}}, and skips after most rows. {_NO_COUNT}"
            self._cells.refuse(self.missing > 0, self._step, problem)

    def _rises(self, values: Array) -> Array:
        """[N]: each row's value less that of the row before it in its episode, or NaN."""
        rises = np.empty(len(values))
        rises[self.rows] = np.diff(values[self.rows], prepend=np.nan)
        rises[self.rows[self.sizes.cumsum() - self.sizes]] = np.nan
        return rises

    def check_unjoined(self, is_marked: Array) -> None:
        """Refuse an id that seems to start again. `is_marked` [E]: the file says that it ends."""
        if self.is_numbered or self._id is None:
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
                "a column step.",
            )
