"""The user's own code that a run names, which has to travel with it to other processes."""

from typing import Any, NamedTuple

from sc2agents.envs.environments import register_if_new, user_units
from sc2agents.registry import REGISTRIES, modules_behind


class OwnCode(NamedTuple):
    registered: list[tuple[str, str, Any, Any]]  # the kind, name, entry and source of each
    user_map: Any
    user_units: tuple[Any, ...]

    @classmethod
    def named(cls, names: list[tuple[str, str]], user_map: Any) -> "OwnCode":
        """Of some (kind, name), those that the user registered."""
        registered = [
            (kind, name, REGISTRIES[kind][name], REGISTRIES[kind].sources[name])
            for kind, name in names
            if kind in REGISTRIES and name in REGISTRIES[kind].sources
        ]
        return cls(registered, user_map, user_units())

    def modules(self) -> Any:
        sources = [source for *_, source in self.registered]
        return modules_behind(sources + ([self.user_map.each_loop] if self.user_map else []))

    def register(self) -> None:
        for kind, name, entry, source in self.registered:
            REGISTRIES[kind].add(name, entry, source)
        register_if_new(self.user_map, self.user_units)
