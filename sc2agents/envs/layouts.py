"""Which axis of somebody else's image holds the channels."""

import logging

from sc2gym.errors import UsageError

_MOST_COLOURS = 4
_SHORTEST_SIDE = 3
_STATE = 'State it with --set layout={0}, or layout="{0}" in Python'
_log = logging.getLogger(__name__)


def _hints(shape: tuple[int, ...]) -> list[str]:
    """The layouts suggested by a square pair of axes, and by one short outer axis."""
    first, middle, last = shape[-3:]
    hints = []
    if (first == middle) != (middle == last):
        hints.append("NHWC" if first == middle else "NCHW")
    if (first <= _MOST_COLOURS) != (last <= _MOST_COLOURS):
        hints.append("NHWC" if last <= _MOST_COLOURS else "NCHW")
    return hints


def resolve_layout(name: str, shape: tuple[int, ...], stated: str | None) -> str:
    """The stated layout if the shape can bear it, else the only layout that the shape suggests."""
    hints = _hints(shape)
    if stated is None:
        if len(set(hints)) != 1:
            raise UsageError(
                f"The input {name!r} has shape {shape}, which could be channels-first or "
                f"channels-last. {_STATE.format('NCHW')}, for channels-first; NHWC for last."
            )
        _log.info(
            "Reading %r, of shape %s, as %s. Set `layout` to overrule.", name, shape, hints[0]
        )
        return hints[0]

    other = "NHWC" if stated == "NCHW" else "NCHW"
    axes = dict(zip(stated[1:], shape[-3:], strict=True))
    too_thin = min(axes["H"], axes["W"]) < _SHORTEST_SIDE and other in hints
    if too_thin or hints == [other, other]:
        raise UsageError(
            f"The input {name!r} has shape {shape}. As {stated} that is {axes['H']} x {axes['W']} "
            f"pixels with {axes['C']} channels, so it is probably {other}. {_STATE.format(other)}."
        )
    return stated
