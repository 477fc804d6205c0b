"""Turn a recorded episode or a .SC2Replay into a page, a GIF or an MP4."""

from argparse import ArgumentParser, Namespace

from sc2agents.cli.command import define_strings, given

_VIDEO_FLAGS = {
    "size": "A video's width and height in pixels. Default: 512.",
    "fps": "Steps shown each second of a video. Default: 10.",
    "start": "A video's first step. Default: 0.",
    "stop": "A video's last step. Default: the episode's last.",
}


def define(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="EPISODE")
    define_strings(parser, out="The file to write: .html, .gif or .mp4.")
    text = "Which episode of a folder or a .SC2Replay, from 0. Without it, a .SC2Replay is listed."
    for name, help_text in {"episode": text, **_VIDEO_FLAGS}.items():
        parser.add_argument(f"--{name}", type=int, help=help_text)


def run(values: Namespace) -> None:
    from sc2agents.replay.exporting import export, is_real_replay
    from sc2gym.errors import UsageError

    if is_real_replay(values.path):
        return _open_real_replay(values.path, values)
    if not values.out:
        raise UsageError("replay needs a file to write, such as --out=replay.html.")
    path = export(
        values.path, values.out, index=values.episode or 0, **given(values, *_VIDEO_FLAGS)
    )
    print(f"Wrote {values.out} from {path}")


def _open_real_replay(path: str, values: Namespace) -> None:
    from sc2agents.files import quoted
    from sc2agents.replay.exporting import export
    from sc2agents.replay.real.history import Replay
    from sc2gym.errors import UsageError

    replay, index = Replay(path), values.episode
    source = f"{replay.map_name} on sc2 (StarCraft II {replay.archive.version})"
    if index is None:
        print(f"{source}\n\nepisode  loops  score         ending")
        for number, episode in enumerate(replay.episodes):
            print(
                f"{number:>7}  {episode.loops:>5}  {episode.score_in_words:<12}  {episode.ending}"
            )
        if values.out and len(replay.episodes) > 1:
            raise UsageError(f"Choose the episode to write to {values.out}, as in --episode=0.")
    else:
        episode = replay.episode(index)
        print(
            f"Episode {index}: score {episode.score_in_words} in {episode.loops} loops of {source}"
        )
    if values.out:
        export(replay, values.out, index=index or 0, **given(values, *_VIDEO_FLAGS))
        print(f"Wrote {values.out}. Its motion is reconstructed on the simulator.")
    else:
        command = f"sc2agents replay {quoted(path)} --episode={index or 0} --out=replay.html"
        print(f"\nNext, try:\n  {command}")
