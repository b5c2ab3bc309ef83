"""drypoint predict and drypoint explain"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from drypoint_kernels.ops.resize import size_of

from ..detector import EdgeDetector
from ..drawing.looks import View
from ..drawing.rules import narrate
from ..drawing.vectors import Tracing
from ..errors import DrypointError
from ..media.pictures import read_picture, write_picture
from ..session import Finding, Session
from ..stills.choosing import backend_for
from ..stills.explaining import explain_picture, parse_pixel
from ..stills.predicting import Writer, predict_all
from ..stills.targets import Format, pair_up
from ..support.cores import onnxruntime_starts
from ..support.files import check_outputs, claim, write_json
from ..support.problems import refuse
from .options import FLAT, DetectionOptions, FindingOptions, LookOptions, TracingOptions


@FLAT
@dataclass(frozen=True, kw_only=True)
class StillLook(LookOptions):
    view: View | None = None  # type: ignore[assignment]
    """What to draw. By default edges, the probability before lines are found; or with --background, the lines."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "view", self.view or ("thin" if self.background else "edges"))
        super().__post_init__()


def predict(
    input: str,
    output: Path,
    /,
    *,
    detection: DetectionOptions = DetectionOptions(),
    finding: FindingOptions = Finding(),
    look: StillLook = StillLook(),
    tracing: TracingOptions = Tracing(),
    format: Format | None = None,
    overwrite: bool = False,
) -> None:
    """Find the edges of pictures.

    Args:
        input: A picture, a folder or a quoted glob.
        output: A picture, a .svg or .json file for the lines, or a folder that gets a file for each input.
        format: Of the files in an output folder. By default, png.
        overwrite: Replace pictures that exist.
    """
    single = os.path.isfile(input)
    targets = pair_up(input, output, format)
    files = list(targets.values())
    writer = Writer(files[0].suffix, look, tracing.simplify, sync=single)
    with claim(files[0] if single else output):
        check_outputs(files, [*targets, Path(detection.model)], must_be_new=[] if overwrite else files)
        if detection.backend == "auto":
            detection = replace(detection, backend=backend_for(detection.find_model(), detection.precision, targets))
        with detection.open(input) as detector:
            detector.check_look(look)
            problems = predict_all(Session(detector, finding, steady=False), targets, writer, detector.info.sigma_range)
    if single and problems:
        raise DrypointError(problems[0])
    done = files[0] if single else f"{len(files) - len(problems)} of {len(files)} pictures to {output}"
    print(f"Wrote {done}")
    refuse(problems, "These were left out")


def explain(
    image: Path,
    outdir: Path,
    /,
    *,
    model: str = "fast",
    size: str | None = None,
    pixel: str | None = None,
    json: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Show why a picture has the edges that it has: rules, strategy and uncertainty.

    Args:
        image: The picture.
        outdir: The folder for the maps.
        model: A shipped name, or a .onnx or .safetensors file.
        size: WIDTHxHEIGHT that a larger picture is scaled to fit for the network, or full.
        pixel: X,Y of a pixel whose arithmetic to print.
        json: Write the rules and the pixel to this file.
        overwrite: Replace pictures that exist.
    """
    rgb = read_picture(image)
    place = None if pixel is None else parse_pixel(pixel, size_of(rgb))
    with claim(outdir):
        with EdgeDetector(model, backend="onnxruntime" if onnxruntime_starts() else "auto", size=size) as detector:
            pictures, report = explain_picture(detector, rgb, place)
        files = [outdir / name for name in pictures]
        check_outputs([*files, json], [image, detector.model.path], must_be_new=[] if overwrite else files)
        for file, picture in zip(files, pictures.values(), strict=True):
            write_picture(file, picture)
    if json:
        write_json(json, report)
    print(f"{narrate(report)}\n\nWrote {len(pictures)} pictures to {outdir}")
