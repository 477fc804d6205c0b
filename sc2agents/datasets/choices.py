"""The actions of a log, and the probabilities with which they were taken."""

import numpy as np

from sc2agents.datasets.cells import Cells
from sc2agents.datasets.columns import Columns
from sc2gym.batch import Array

MAX_ACTIONS = 16_384
_SUM_TOLERANCE = 0.05  # for probabilities that were rounded


class Choices:
    """Of N rows. `actions` is NaN on a closing row, and `given` is the option num_actions."""

    def __init__(self, cells: Cells, columns: Columns, actions: Array, given: int | None) -> None:
        self._cells, self._column = cells, columns.places.get("probabilities", -1)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        is_step, actions, place = (
            ~np.isnan(actions),
            np.nan_to_num(actions),
            columns.places["action"],
        )
        cells.refuse(actions % 1 != 0, place, "{} is not a whole number. Actions are 0, 1, 2...")
        count, origin = (given, "num_actions") if given else (MAX_ACTIONS, "the limit")
        lists, has_list = np.zeros((0, 0)), np.zeros_like(is_step)
        if self._column >= 0:
            lists, has_list = cells.lists(self._column, is_step)
        if len(lists):
            size = lists.shape[1]
            if size > count or (given and size != given):
                problem = f"it lists {size} actions, but {origin} is {count}. Make them agree."
                cells.refuse(has_list, self._column, problem)
            count, origin = size, "the length of the probabilities"
        cells.refuse(
            (actions < 0) | (actions >= count),
            place,
            f"{{}} is out of range. Actions go from 0 to {count - 1}, since {origin} is {count}.",
        )
        self.actions = actions.astype(np.int64)  # [N]
        self.count = count if given or len(lists) else int(self.actions.max()) + 1
        if not (given or len(lists)):
            self.notes.append("Actions: as many as the largest implies. --num_actions sets more.")
        self.probabilities = self._taken(lists, has_list, is_step) if len(lists) else None

    def _taken(self, lists: Array, has_list: Array, is_step: Array) -> Array | None:
        """[N]: the probability of each row's action."""
        refuse, remedy = self._cells.refuse, "Correct it, or remove the column."
        wrong, taken = np.zeros_like(has_list), np.ones(len(has_list))
        wrong[has_list] = (lists.min(1) < 0) | (np.abs(lists.sum(1) - 1) > _SUM_TOLERANCE)
        refuse(wrong, self._column, f"{{}} must be at least 0 and add up to 1. {remedy}")
        taken[has_list] = lists[np.arange(len(lists)), self.actions[has_list]]
        refuse(taken == 0, self._column, f"{{}} gives the row's action no chance. {remedy}")
        if (lacking := is_step & ~has_list).any():
            self.warnings.append(
                f"The probabilities are empty on {lacking.sum():,} rows, from line "
                f"{self._cells.table.lines[lacking.argmax()]}, so there will be no off-policy "
                "estimates."
            )
            return None
        return taken
