"""Saying how a build goes, and letting Ctrl-C or a stream's stop end it. On a Jetson one takes minutes."""

import logging
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any

from ...support.workers import POLL_S, check_stop

REPORT_EVERY_S = 10.0

log = logging.getLogger("drypoint")


def _monitor(trt: Any) -> Any:
    class Monitor(trt.IProgressMonitor):
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.wanted = True
            self.phases: dict[str, tuple[int, int]] = {}
            """The step reached and the number of steps, for each phase that is under way."""

        def phase_start(self, name: str, parent: str | None, steps: int) -> None:
            self.phases[name] = (1, steps)

        def step_complete(self, name: str, step: int) -> bool:
            _, steps = self.phases.get(name, (0, 1))
            self.phases[name] = (min(step + 2, steps), steps)
            return self.wanted

        def phase_finish(self, name: str) -> None:
            self.phases.pop(name, None)

    return Monitor()


def _describe(phases: dict[str, tuple[int, int]]) -> str:
    """Phases nest, and the one with the most steps tells most."""
    if not phases:
        return "waiting for TensorRT"
    name = max(phases, key=lambda name: phases[name][1])
    step, steps = phases[name]
    return f"{name}, step {step} of {steps}"


def watch(trt: Any, config: Any, build: Callable[[], Any]) -> Any:
    """Run `build`, which uses `config`, and log its progress.

    It gets a thread of its own, because TensorRT swallows a KeyboardInterrupt that is raised in one of its callbacks.
    """
    config.progress_monitor = monitor = _monitor(trt)
    started = time.monotonic()
    with futures.ThreadPoolExecutor(1, "drypoint-build") as pool:
        try:
            work = pool.submit(build)
            report_at = started + REPORT_EVERY_S
            while not futures.wait([work], POLL_S).done:
                check_stop()
                if (now := time.monotonic()) >= report_at:
                    report_at = now + REPORT_EVERY_S
                    log.info("Building for %.0f s: %s", now - started, _describe(monitor.phases.copy()))
        finally:
            monitor.wanted = False
    return work.result()
