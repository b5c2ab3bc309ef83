"""The `drypoint` command. Each subcommand imports what it needs only when it runs."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from drypoint_kernels import CudaError

from .. import __version__
from ..errors import DrypointError
from ..support.console import guard_console
from ..support.redaction import hide_typed, redact, refuse_address
from . import bench, deploying, doctor, evaluate, pictures, site, stream, train


def _refuse_addresses(_: object, value: object) -> None:
    for path in value if isinstance(value, tuple) else [value]:
        if isinstance(path, Path) and not os.path.exists(path):
            refuse_address(str(path), "Only a source or an output of 'drypoint stream' can be one.")


app = App(
    name="drypoint",
    help="Live, thin, object-level edges from a camera. Try: drypoint stream demo",
    version=__version__,
    default_parameter=Parameter(negative=(), validator=_refuse_addresses),
    result_action="return_value",
)
COMMANDS: dict[str, Callable[..., int | None]] = {
    "stream": stream.stream,
    "run": site.run,
    "predict": pictures.predict,
    "explain": pictures.explain,
    "eval": evaluate.evaluate,
    "train": train.train,
    "export": deploying.export,
    "calibrate": deploying.calibrate,
    "build": deploying.build,
    "bench": bench.bench,
    "doctor": doctor.doctor,
}
for order, (name, command) in enumerate(COMMANDS.items()):
    app.command(command, name=name, sort_key=order)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up at each message, since a progress display swaps it.
        print(redact(record.getMessage()), file=sys.stderr)


_handler = _Stderr()


def run(arguments: Sequence[str]) -> int:
    log = logging.getLogger("drypoint")
    log.addHandler(_handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        return int(app(list(arguments), exit_on_error=False, print_error=False) or 0)
    except (DrypointError, CudaError) as error:
        status, message = 1, str(error)
    except CycloptsError as error:
        status, message = 2, f"{error} See drypoint --help."
    except OSError as error:
        status, message = 1, f"{error.filename}: {error.strerror}." if error.filename else str(error)
    typed = [argument.partition("=")[2] if argument.startswith("--") else argument for argument in arguments]
    log.error("drypoint: %s", hide_typed(message, typed))
    return status


def main() -> None:
    guard_console()
    sys.exit(run(sys.argv[1:]))
