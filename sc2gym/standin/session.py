"""The game's side of the protocol: a reply for each request."""

import contextlib
import secrets
import sys
from collections import deque
from pathlib import PureWindowsPath

from google.protobuf.message import DecodeError
from s2clientprotocol import error_pb2 as errors
from s2clientprotocol import sc2api_pb2 as api

from sc2gym import spec
from sc2gym.errors import UsageError
from sc2gym.game.instance import STANDIN_DATA_VERSION
from sc2gym.standin import actions, catalogue
from sc2gym.standin.folder import BUILD, GAME_VERSION, map_path
from sc2gym.standin.observation import write_observation
from sc2gym.standin.world import PLAYER_ID, World, unsupported

_REPLAYS, _TWO_PLAYERS = ".SC2Replay files", "two players"
_UNSUPPORTED = {
    "start_replay": _REPLAYS,
    "replay_info": _REPLAYS,
    "obs_action": _REPLAYS,
    "save_map": _TWO_PLAYERS,  # it serves to share a map between players
}
_NO_REPLAYS = "Warning: the sc2gym stand-in cannot make replays. Saved .SC2Replay files are empty."
_MAX_ECHOED_ACTIONS = 1024


class Session:
    """Each request has a method of its name, `_on_<name>`, that fills in the reply's body."""

    def __init__(self) -> None:
        self._creation: api.RequestCreateGame | None = None
        self._map_name = ""
        self._joined: World | None = None
        self._race = 0
        self._has_warned_of_replays = False
        self._performed: deque[api.Action] = deque(maxlen=_MAX_ECHOED_ACTIONS)

    def answer(self, message: bytes) -> bytes:
        response = api.Response()
        try:
            request = api.Request.FromString(message)
            if request.HasField("id"):
                response.id = request.id
            if (name := request.WhichOneof("request")) is None:
                raise UsageError("The request is empty.")
            if (handler := getattr(self, f"_on_{name}", None)) is None:
                raise unsupported(_UNSUPPORTED.get(name, f"the {name} request"))
            getattr(response, name).SetInParent()
            handler(getattr(request, name), getattr(response, name))
        except DecodeError:
            response.error.append("The message is not a Request of the StarCraft II protocol.")
        except UsageError as error:
            response.error.append(str(error))
        response.status = self._status()
        return bytes(response.SerializeToString())

    def _status(self) -> int:
        if self._joined:
            return int(api.ended if self._joined.ended else api.in_game)
        return int(api.launched if self._creation is None else api.init_game)

    @property
    def _world(self) -> World:
        if self._joined is None:
            raise UsageError("No game has been joined. Send create_game, then join_game.")
        return self._joined

    @property
    def _running_world(self) -> World:
        if self._world.ended:
            raise UsageError("Game has already ended")  # pysc2 looks for these words
        return self._world

    def _on_ping(self, request: api.RequestPing, reply: api.ResponsePing) -> None:
        reply.game_version, reply.data_version = f"{GAME_VERSION}.{BUILD}", STANDIN_DATA_VERSION
        reply.base_build = reply.data_build = BUILD

    def _on_quit(self, request: api.RequestQuit, reply: api.ResponseQuit) -> None:
        sys.exit(0)

    def _on_available_maps(
        self, request: api.RequestAvailableMaps, reply: api.ResponseAvailableMaps
    ) -> None:
        reply.local_map_paths.extend(map_path(name) for name in spec.MINIGAMES)

    def _on_create_game(
        self, request: api.RequestCreateGame, reply: api.ResponseCreateGame
    ) -> None:
        if request.WhichOneof("Map") is None:
            reply.error, reply.error_details = api.ResponseCreateGame.MissingMap, "Name a map."
            return
        # Windows paths may have either kind of slash.
        name = request.battlenet_map_name or PureWindowsPath(request.local_map.map_path).stem
        if name not in spec.MINIGAMES:
            raise unsupported(f"the map {name!r}, only {', '.join(spec.MINIGAMES)}")
        # A one-player map ignores a computer player.
        if sum(player.type != api.Computer for player in request.player_setup) > 1:
            raise unsupported(_TWO_PLAYERS)
        if request.realtime:
            raise unsupported("real-time games")
        self._creation, self._map_name, self._joined = request, name, None

    def _on_join_game(self, request: api.RequestJoinGame, reply: api.ResponseJoinGame) -> None:
        if request.HasField("server_ports") or request.HasField("observed_player_id"):
            raise unsupported(_TWO_PLAYERS)
        if (creation := self._creation) is None:
            raise UsageError("There is no game to join. Send create_game first.")
        world = World(self._map_name, request.options, creation.disable_fog)
        seeded = creation.HasField("random_seed")
        world.reset(creation.random_seed if seeded else secrets.randbits(32))
        world.call([0] * len(spec.Column))  # compiles now, while the client expects to wait
        self._creation, self._joined, self._race = None, world, request.race
        self._performed.clear()
        reply.player_id = PLAYER_ID

    def _on_leave_game(self, request: api.RequestLeaveGame, reply: api.ResponseLeaveGame) -> None:
        self._creation = self._joined = None

    def _on_restart_game(
        self, request: api.RequestRestartGame, reply: api.ResponseRestartGame
    ) -> None:
        self._world.reset()
        self._performed.clear()

    def _on_save_replay(
        self, request: api.RequestSaveReplay, reply: api.ResponseSaveReplay
    ) -> None:
        """Sends no bytes. An error would end the program's run, which can go on without them."""
        if not self._has_warned_of_replays:
            print(_NO_REPLAYS, file=sys.stderr)
        self._has_warned_of_replays = True

    def _on_game_info(self, request: api.RequestGameInfo, reply: api.ResponseGameInfo) -> None:
        catalogue.write_game_info(self._world, self._race, reply)

    def _on_data(self, request: api.RequestData, reply: api.ResponseData) -> None:
        catalogue.write_data(request, reply)

    def _on_action(self, request: api.RequestAction, reply: api.ResponseAction) -> None:
        world = self._running_world
        for action in request.actions:
            reply.result.append(actions.perform(world, action))
            # With layers, pysc2 reads back each action as a click, which a raw one lacks.
            has_layers = world.options.HasField("feature_layer")
            is_readable = action.HasField("action_raw") != has_layers
            if reply.result[-1] == errors.Success and is_readable and action.ByteSize():
                action.game_loop = world.game_loop
                self._performed.append(action)

    def _on_step(self, request: api.RequestStep, reply: api.ResponseStep) -> None:
        world = self._running_world
        world.advance(request.count or 1)
        reply.simulation_loop = world.game_loop

    def _on_observation(
        self, request: api.RequestObservation, reply: api.ResponseObservation
    ) -> None:
        world = self._world
        with world.without_fog() if request.disable_fog else contextlib.nullcontext():
            write_observation(world, reply.observation)
        reply.actions.extend(self._performed)
        self._performed.clear()
        if world.ended:
            result = api.Defeat if world.defeated else api.Victory
            reply.player_result.add(player_id=PLAYER_ID, result=result)
