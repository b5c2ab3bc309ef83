"""How a camera's outputs are doing."""

from typing import Any

from ..errors import DrypointError
from ..media.sinks.feed import Feed
from .camera import Camera


def problem_of(feed: Feed) -> str:
    """Why it is not being written, if it is not. Safe to show."""
    if isinstance(feed.failure, DrypointError):
        return str(feed.failure)
    if feed.failure:
        return f"Writing {feed.sink.name} has stopped with {type(feed.failure).__name__}."
    return feed.status.problem


def recording_problem(camera: Camera) -> str:
    """The problems of its outputs on disk."""
    return " ".join(problem for feed in camera.feeds if feed.output.folder and (problem := problem_of(feed)))


def is_recording(camera: Camera, is_live: bool) -> bool | None:
    """Whether frames are reaching all of its outputs on disk. None if it has no such output."""
    wanted = sum(output.folder is not None for output in camera.settings.all_outputs)
    writing = sum(feed.sink.written > 0 and not problem_of(feed) for feed in camera.feeds if feed.output.folder)
    return (is_live and writing == wanted) if wanted else None


def output_records(camera: Camera) -> list[dict[str, Any]]:
    return [
        {"name": feed.sink.name, "written": feed.sink.written, "missed": feed.missed, "problem": problem_of(feed)}
        for feed in camera.feeds
    ]
