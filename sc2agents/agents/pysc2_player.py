"""An agent of ours as one of pysc2's, for people who have a pysc2 loop of their own."""

import copy
import logging
from typing import TYPE_CHECKING, Any

import numpy as np
from pysc2.agents.base_agent import BaseAgent
from pysc2.lib import actions, features

from sc2gym import spec
from sc2gym.batch import Array, Observations, steps_waited
from sc2gym.errors import UsageError
from sc2gym.game.decode import Decoder

if TYPE_CHECKING:
    from sc2agents.agents.base import Agent

_RESPONSE = "_response_observation"  # pysc2's key for the game's own message
_ONLY_GAME = np.ones(1, bool)
_log = logging.getLogger(__name__)


class Pysc2Player(BaseAgent):  # type: ignore[misc]
    """Give `SC2Env` its `interface_format` and `step_mul`. While it waits, it calls no_op."""

    _called: spec.Function  # at the last decision
    _due: int  # the game loop of the next
    _is_unconfirmed: bool  # an order that the game has not reported as carried out
    _has_failed: bool

    def __init__(self, agent: "Agent", greedy: bool, ignore_wrappers: bool) -> None:
        super().__init__()
        source = agent.source()
        if not source.is_game or source.is_move_only:
            raise UsageError(
                f"{agent.name} plays {source.name}, but pysc2 needs an agent of a map's full "
                "interface, such as one trained with --env=MoveToBeacon."
            )
        if source.wraps and not ignore_wrappers:
            raise UsageError(
                f"{agent.name} was trained with wrappers, which pysc2's loop cannot run. If they "
                "change only the reward, call for_pysc2(ignore_wrappers=True)."
            )
        self._agent, self._greedy = copy.copy(agent), greedy
        self._view = view = source.full_view()
        self._settings = settings = view.settings
        self._reader = None
        if source.objects:
            from sc2gym.objects.reader import Reader  # loads Numba

            spaces = view.observation_space, view.action_space
            self._reader = Reader(*spaces, source.objects, 1, settings.step_mul)
        self.step_mul = settings.step_mul
        self.interface_format = features.AgentInterfaceFormat(
            feature_dimensions=features.Dimensions(settings.screen_size, settings.minimap_size),
            use_unit_counts=bool(settings.unit_list),  # the cheapest way to ask for raw units
            send_observation_proto=True,
        )
        self._has_been_late = False
        self._forget()

    def reset(self) -> None:
        super().reset()
        self._forget()

    def step(self, obs: Any) -> Any:
        no_op = super().step(obs)
        if obs.first():
            self._check_format(obs.observation)
            self._forget()
        response = obs.observation[_RESPONSE]()
        # pysc2 keeps no answer to a call, but the game reports the orders that it carried out.
        self._is_unconfirmed &= not any(
            spec.FUNCTIONS[function].ability for function in obs.observation["last_actions"]
        )
        self._has_failed |= bool(response.action_errors)
        loop = response.observation.game_loop
        if obs.last() or loop < self._due:
            return no_op
        if loop > self._due > 0 and not self._has_been_late:
            _log.warning("This agent expects step_mul=%d, but more loops passed.", self.step_mul)
            self._has_been_late = True
        action = self._decide(response.observation)
        self._due = loop + int(steps_waited(action[None])[0]) * self.step_mul
        self._is_unconfirmed, self._has_failed = bool(self._called.ability), False
        arguments = [spec.ARGUMENTS[name] for name in self._called.arguments]
        values = [action[each.column :][: 1 + bool(each.surface)].tolist() for each in arguments]
        return actions.FunctionCall(self._called.id, values)

    def _check_format(self, shown: Any) -> None:
        fits = _RESPONSE in shown
        for surface in ("screen", "minimap"):
            size = self._settings.size(surface)
            fits &= np.shape(shown.get(f"feature_{surface}"))[1:] == (size, size)
        if not fits or (self._settings.unit_list and "unit_counts" not in shown):
            raise UsageError("Make SC2Env with agent_interface_format=player.interface_format.")

    def _forget(self) -> None:
        self._agent.reset()
        if self._reader:
            self._reader.forget(_ONLY_GAME)
        self._decoder = Decoder(self._settings)
        self._due, self._called = 0, spec.FUNCTIONS[0]
        self._is_unconfirmed = self._has_failed = False

    def _decide(self, message: Any) -> Array:
        seen = Observations.allocate(self._settings, 1)
        self._decoder.write(message, seen, 0)
        batch: Any = self._view.observe(seen)
        if self._settings.last_action:
            was_refused = self._is_unconfirmed or self._has_failed
            batch["last_action"] = np.array([[self._called.id, was_refused]], np.int32)
        if self._reader:
            batch = self._reader.read(batch, _ONLY_GAME)
        observation = {key: part[0] for key, part in batch.items()}
        action = np.asarray(self._agent.act(observation, self._greedy))
        if self._reader:
            self._reader.note(action[None])
        function = action[spec.Column.FUNCTION]  # pysc2 would raise where ours counts a no_op
        self._called = spec.FUNCTIONS[function if seen.available[0, function] else 0]
        return action
