"""One game through its episodes. Each operation comes in halves, so that games run side by side."""

import dataclasses
import math
import random
from typing import NamedTuple

from s2clientprotocol import error_pb2 as errors
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.batch import Observations, Scene, Settings
from sc2gym.errors import UsageError
from sc2gym.game import encode
from sc2gym.game.decode import Decoder
from sc2gym.game.installation import Installation, Map
from sc2gym.game.process import Fault, GameProcess

STANDIN_DATA_VERSION = "sc2gym-standin"  # how the stand-in makes itself known, in reply to a ping
_NO_OBSERVATION = 2**32 - 1  # the game loop of a final message that holds only the result
_AT_ONCE = 2 * spec.LOOPS_PER_SECOND
_NO_OP = spec.FUNCTION_IDS["no_op"]
_RESULT_REWARDS = {api.Victory: 1, api.Defeat: -1}


@dataclasses.dataclass(frozen=True)
class Plan:
    """What every game of a batch has in common."""

    installation: Installation
    settings: Settings
    map: Map
    map_data: bytes
    timeout: float
    launch_timeout: float
    saves_replays: bool


class Outcome(NamedTuple):
    reward: float
    terminated: bool
    truncated: bool
    rejection: int


class Instance:
    """Any method may raise `Fault`. After one, call `close`; `launch` then starts a new process."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._map = plan, plan.map
        self._process: GameProcess | None = None
        self._seeds = random.Random()  # for the loads that the caller gives no seed for
        self._can_restart = False
        self._loading = False
        self._acting = False
        self._actions = api.Request()
        self._step_request = api.Request(step={})
        self._observation_request = api.Request(observation={})
        self._mineral_fields = 0  # on a freshly loaded map
        self._decoder = Decoder(plan.settings)
        self._observation: api.Observation | None = None
        self._score = 0
        self.identity = api.ResponsePing()

    @property
    def is_standin(self) -> bool:
        return bool(self.identity.data_version == STANDIN_DATA_VERSION)

    def launch(self) -> None:
        self._process = self._process or GameProcess(self._plan.installation)

    def greet(self) -> None:
        """Wait until the game answers. One that has frozen since it last did shows up here."""
        self._live.connect(self._plan.launch_timeout)
        self._live.send(api.Request(ping={}))
        self.identity = self._reply().ping

    def begin_reset(self, seed: int) -> None:
        plan = self._plan
        self._actions.Clear()
        self.greet()
        # Only a fresh load takes a seed. A restart is far quicker, but is for one player only.
        self._loading = seed >= 0 or not self._can_restart
        if not self._loading:
            self._live.send(api.Request(restart_game={}), self._observation_request)
            return
        if seed >= 0:
            self._seeds.seed(seed)
        else:
            seed = self._seeds.getrandbits(32)
        create = encode.create_game(self._map, plan.map_data, seed)
        self._live.send(create, encode.join_game(plan.settings), self._observation_request)

    def finish_reset(self, out: Observations, row: int) -> bool:
        """False if the restart left the map worn, so that the game needs a relaunch."""
        if self._loading:
            self._check_accepted(self._live.receive(self._plan.launch_timeout), "create_game")
            self._check_accepted(self._live.receive(self._plan.launch_timeout), "join_game")
        else:
            restart = self._reply().restart_game
            if restart.HasField("error") or restart.need_hard_reset:
                return False
        observation = self._reply().observation.observation

        # The minigames' quick restart does not bring back a field that was mined out.
        field = spec.UNIT_TYPES["MineralField"]
        fields = sum(unit.unit_type == field for unit in observation.raw_data.units)
        if self._loading:
            self._mineral_fields = fields
        elif fields < self._mineral_fields:
            return False

        # A replay holds every episode since the map was loaded.
        self._can_restart = not (self._map.has_opponent or self._plan.saves_replays)
        self._decoder = Decoder(self._plan.settings, tags_count_up=self.is_standin)
        self._show(observation, out, row)
        # A minigame's score starts from 0, though CollectMineralsAndGas shows 50 for one loop.
        self._score = 0 if self._map.name in spec.MINIGAMES else observation.score.score
        return True

    def add_action(self, row: list[int]) -> None:
        """It is sent with the next step."""
        if row[spec.Column.FUNCTION] != _NO_OP:
            encode.write_action(row, self._actions.action.actions.add())

    def begin_step(self, steps: int = 1) -> None:
        """The game stops at an ending of its own. Our limit cuts a wait to whole steps."""
        assert self._observation is not None
        step_mul = self._plan.settings.step_mul
        steps_left = math.ceil((self._map.loop_limit - self._observation.game_loop) / step_mul)
        self._step_request.step.count = max(min(steps, steps_left), 1) * step_mul
        actions, self._actions = self._actions, api.Request()
        self._acting = actions.HasField("action")
        requests = (actions, self._step_request, self._observation_request)
        self._live.send(*(requests if self._acting else requests[1:]))

    def finish_step(self, out: Observations, row: int) -> Outcome:
        plan, previous = self._plan, self._observation
        assert previous is not None
        due = previous.game_loop + self._step_request.step.count
        # The game may end between two requests, and then refuses the second.
        replies = [self._live.receive(plan.timeout) for _ in range(1 + self._acting)]
        response = self._reply().observation
        observation, ended = response.observation, bool(response.player_result)
        if not ended and (complaints := [text for reply in replies for text in reply.error]):
            raise Fault(f"it answered with an error: {complaints[0]}")
        if ended and observation.game_loop == _NO_OBSERVATION:
            observation, loop = previous, due
        else:
            loop = observation.game_loop
            if not ended and not due <= loop < 2**31:
                raise Fault(f"it went from game loop {previous.game_loop} to {loop}")
        player = observation.player_common.player_id
        result = next((r.result for r in response.player_result if r.player_id == player), None)
        if self._map.has_opponent is None:
            self._learn_players(observation.game_loop, ended and result != api.Defeat)
        self._show(observation, out, row)

        gain, self._score = observation.score.score - self._score, observation.score.score
        reward = _RESULT_REWARDS.get(result, 0) if self._map.rewards_result else gain
        terminated = ended and (result == api.Defeat or not self._clock_ran_out(loop))
        truncated = not terminated and (ended or loop >= self._map.loop_limit)
        codes = [
            *replies[0].action.result[-1:],
            *(error.result for error in response.action_errors),
        ]
        rejection = next((code for code in codes if code != errors.Success), 0)
        return Outcome(reward * self._map.score_multiplier, terminated, truncated, rejection)

    def observe(self, out: Observations, row: int, settings: Settings | None = None) -> None:
        """The last good observation, even if the game has since broken down."""
        assert self._observation is not None
        self._decoder.write(self._observation, out, row, settings)

    def scene(self) -> Scene:
        if self._observation is None:
            raise UsageError("There is nothing to show yet. Call reset first.")
        return self._decoder.scene(self._observation)

    def replay(self) -> bytes:
        if self._observation is None:
            raise UsageError("There is no episode to save yet. Call reset first.")
        self._live.send(api.Request(save_replay={}))
        response = self._live.receive(self._plan.timeout)
        if response.error:
            raise UsageError(f"The game saved no replay. {' '.join(response.error)}")
        return bytes(response.save_replay.data)

    def close(self) -> None:
        process, self._process, self._can_restart = self._process, None, False
        if process:
            process.close()

    @property
    def _live(self) -> GameProcess:
        if self._process is None:
            raise Fault("it is not running")
        return self._process

    def _reply(self) -> api.Response:
        response = self._live.receive(self._plan.timeout)
        if response.error:
            raise Fault(f"it answered with an error: {response.error[0]}")
        return response

    def _check_accepted(self, response: api.Response, request: str) -> None:
        body = getattr(response, request)
        reasons = list(response.error)
        if body.HasField("error"):
            reasons.append(f"{type(body).Error.Name(body.error)}: {body.error_details}")
        if reasons:
            raise Fault(f"it would not play {self._map.name}: {' '.join(reasons)}")

    def _show(self, observation: api.Observation, out: Observations, row: int) -> None:
        if not observation.HasField("player_common"):
            raise Fault("its observation was empty")
        try:
            self._decoder.write(observation, out, row)
        except ValueError as error:
            raise Fault(f"its observation was malformed: {error}") from None
        self._observation = observation

    def _learn_players(self, loop: int, ended_unbeaten: bool) -> None:
        """The protocol says that a map for several players ends at once if it is given one."""
        if loop > _AT_ONCE:
            self._map = dataclasses.replace(self._map, has_opponent=False)
        elif ended_unbeaten:
            self._map = dataclasses.replace(self._map, has_opponent=True, rewards_result=True)
            raise Fault(
                f"{self._map.name} ended at once, as a map for two players does with one, "
                "so from now on it gets an opponent"
            )

    def _clock_ran_out(self, loop: int) -> bool:
        """The game reports a result for a time-out too. Its timer may fire a few loops early."""
        minigame = spec.MINIGAMES.get(self._map.name)
        return minigame is not None and loop > minigame.loops - spec.LOOPS_PER_SECOND
