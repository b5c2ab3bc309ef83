"""drypoint stream"""

from dataclasses import replace
from typing import Annotated

from cyclopts import CycloptsError, Parameter

from ..drawing.vectors import Tracing
from ..errors import DrypointError
from ..media.capture import Capture
from ..media.sinks.outputs import Recorded
from ..media.sinks.storage import Storage
from ..session import Finding
from ..settings import CameraSettings, PageSettings
from .options import (
    CaptureOptions,
    DetectionOptions,
    FindingOptions,
    LookOptions,
    PageOptions,
    RunOptions,
    StorageOptions,
    TracingOptions,
)

DEMO_FILE = "drypoint-demo.mp4"


# Not every version of cyclopts takes a lone hyphen for a value, unless it may take anything with one.
Name = Annotated[str, Parameter(allow_leading_hyphen=True)]


def stream(
    source: Name,
    /,
    *outputs: Name,
    detection: DetectionOptions = DetectionOptions(),
    finding: FindingOptions = Finding(),
    look: LookOptions = LookOptions(),
    tracing: TracingOptions = Tracing(),
    run: RunOptions = RunOptions(),
    storage: StorageOptions = Storage(),
    capture: CaptureOptions = Capture(),
    page: PageOptions = PageSettings(),
) -> None:
    """Draw live edges on a camera, a video or pictures.

    Args:
        source: 0, /dev/video0, csi://0, an address such as rtsp://, http:// or udp://, a GStreamer pipeline, a file,
            a folder, a quoted glob, - for stdin, or demo.
        outputs: Any of: a video file, a folder, numbered pictures such as out/%05d.jpg, an rtsp:// address, and for
            lines as data a .jsonl file or - for stdout.
    """
    from ..media.sources.opening import is_read_once
    from ..streaming.site import Site
    from ..streaming.window import no_display
    from .watching import watch

    for name in (source, *outputs):
        if name.startswith("-") and name != "-":
            raise CycloptsError(msg=f"There is no option {name.partition('=')[0]}.")
    cause = "--headless is set" if run.headless else no_display()
    if cause and not outputs and not storage.input_save and page.serve is None:
        if source == "demo":
            outputs = (DEMO_FILE,)
            storage = replace(storage, overwrite=True)
        elif not run.headless:
            raise DrypointError(
                f"Cannot open a window: {cause}. Name an output file, or add --serve PORT or --headless."
            )
    camera = CameraSettings(
        source=source,
        output_names=outputs,
        detection=detection,
        finding=finding,
        look=look,
        tracing=tracing,
        capture=capture,
        storage=storage,
        run=replace(run, headless=bool(cause)),
    )
    if storage.segment and not any(isinstance(output, Recorded) and output.rotates for output in camera.all_outputs):
        raise DrypointError("--segment cuts a video or .jsonl file into segments, but no such output is named.")
    if camera.calibrates_on_source and is_read_once(source):
        raise DrypointError("INT8 cannot calibrate on a pipe, which is read only once. Add --data with other footage.")
    with Site([camera], page) as site:
        watch(site, named=False)
