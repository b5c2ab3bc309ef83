"""The `drypoint` command. Each subcommand imports what it needs only when it runs."""

import logging
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from drypoint_kernels import CudaError

from .. import __version__
from ..errors import DrypointError
from ..redaction import redact
from . import bench, deploying, doctor, evaluate, pictures, stream, train

app = App(
    name="drypoint",
    help="Live, thin, object-level edges from a camera. Try: drypoint stream demo",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for order, command in enumerate(
    (stream.stream, pictures.predict, pictures.explain, evaluate.evaluate, train.train)
    + (deploying.export, deploying.calibrate, deploying.build, bench.bench, doctor.doctor)
):
    app.command(command, name=command.__name__.replace("evaluate", "eval"), sort_key=order)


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
        return int(app(list(arguments), exit_on_error=False, print_error=False, suppress_keyboard_interrupt=False) or 0)
    except (DrypointError, CudaError) as error:
        status, message = 1, str(error)
    except CycloptsError as error:
        status, message = 2, f"{error} See drypoint --help."
    except OSError as error:
        status, message = 1, f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except KeyboardInterrupt:
        return 130
    for argument in arguments:
        message = message.replace(argument, redact(argument))
    log.error("drypoint: %s", message)
    return status


def main() -> None:
    sys.exit(run(sys.argv[1:]))
