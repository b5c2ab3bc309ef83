"""The training loop: checks, time budget, validation, checkpoints and the final model."""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import torch
from torch.utils.tensorboard import SummaryWriter

from drypoint.errors import DrypointError
from drypoint.graph.metadata import ModelInfo
from drypoint.labels import LabelOptions
from drypoint.model.sources import Model
from drypoint.pipeline.geometry import Scaling
from drypoint.support.files import check_outputs, claim
from drypoint_kernels.ops.resize import Size

from ..data.batches import Batches
from ..data.pools import LABELLED
from ..data.store import Store
from ..models.detector import Detector
from ..weights import read_info, read_metadata, save_model
from . import processes, start
from .learner import Learner
from .material import Lessons, Material
from .origin import origin_of, read_origin
from .recipe import Recipe
from .sheet import write_sheet
from .teaching import Teacher
from .validation import Candidate, validate

CHECKPOINT_SECONDS = 30
GPU_STEPS_QUEUED = 20
"""How many steps the host may run ahead of a GPU before it reads their losses."""
WATCH_MINUTES = 5.0

IDENTITY_MARK = "2:"
"""Checkpoints without it are of 0.2.0, which may have made another choice among the same pictures."""

log = logging.getLogger("drypoint")


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    loss: float | None = None
    figures: dict[str, float] = field(default_factory=dict)
    """After a validation."""


@dataclass(frozen=True)
class Teaching:
    """How a run learns from another model."""

    model: Model
    watch_minutes: float | None = None
    """How long each camera is watched."""


def train(
    recipe: Recipe,
    data: Path | Sequence[str | Path],
    out: Path,
    init: Path | None = None,
    minutes: float | None = None,
    resume: bool = False,
    report: Callable[[Progress], None] = lambda progress: None,
    stop: Callable[[], bool] = lambda: False,
    teaching: Teaching | None = None,
    labels: LabelOptions = LabelOptions(),
    size: Size | Literal["full"] | None = None,
) -> ModelInfo | None:
    """Train until the recipe's last step, the end of `minutes` or `stop()`, and write `out`/model.safetensors.

    Under torchrun every process calls this; the first one writes and returns the model's metadata, the rest None.
    """
    sources = [str(data)] if isinstance(data, str | Path) else list(map(str, data))
    checkpoint, store = out / "checkpoint.safetensors", Store(out / "training-pool")
    with ExitStack() as stack:
        if processes.is_first():
            stack.enter_context(claim(out))
        _check_folder(out, checkpoint, resume)
        origin = read_origin(checkpoint) if resume else None
        recipe = recipe.adapted(teaching is not None, origin.init if origin else init is not None)
        rank, device = stack.enter_context(processes.joined())
        torch.manual_seed(recipe.schedule.seed)
        detector = Detector(recipe.model) if resume else start.first_weights(recipe, init)
        teacher = stack.enter_context(closing(Teacher(teaching.model, device))) if teaching else None
        scaling = _scaling(size, teacher)
        material = Material(sources, recipe, labels, teacher is not None, scaling, store)
        described = [recipe.to_tables(), material.identity, teacher and teacher.identity, scaling]
        identity = IDENTITY_MARK + hashlib.sha256(msgspec.json.encode(described)).hexdigest()
        if origin is None:
            first = read_info(init) if init else None
            origin = origin_of(recipe.model, material.name, material.bsds, first, teacher.info if teacher else None)
        else:
            _check_same_run(checkpoint, identity, recipe, material.name in origin.data)

        processes.wait_for_all()  # No process may write to the output folder before all have checked it.
        if rank == 0:
            log.info("Terms of the new model: %s", origin.licence)
            if device.type == "cpu" and recipe.model.family == "teacher" and "tiny" not in recipe.model.encoder:
                log.warning("With no GPU this teacher takes many hours. The recipe teacher-small is made for a CPU.")
            stack.enter_context(_tidying(store, checkpoint))
            if material.training and not resume:
                write_sheet(out / "labels.jpg", material.training)
                log.info("%s shows the labels as they were read.", out / "labels.jpg")
            if teaching and not resume:
                material.gather(60 * (teaching.watch_minutes or min(WATCH_MINUTES, minutes or WATCH_MINUTES)), stop)
        processes.wait_for_all()
        lessons = material.lessons(teacher)
        batches = Batches(lessons.pools, recipe, teacher is not None, device, rank)
        stack.enter_context(_naming_lack_of_memory())
        if not resume and init is None and recipe.model.pretrained:
            start.graft(detector.to(device), batches, recipe.schedule.graft_steps, stop)
        learner = Learner(detector, recipe, device, origin)
        if resume:
            learner.restore(checkpoint)
        threshold = teacher.info.threshold if teacher else 0.5
        usual = ModelInfo(
            threshold, None, "fp32", recipe.to_tables(), origin.data, origin.licence, {}, scaling.max_pixels
        )
        record = _Record(learner, lessons, batches, out, identity, report, usual) if rank == 0 else None
        if record:
            stack.callback(record.close)
            if teacher and init and not resume:
                record.judge_start()
        _loop(learner, batches, record, rank, minutes, stop)
        return record.finish() if record else None


def _scaling(size: Size | Literal["full"] | None, teacher: Teacher | None) -> Scaling:
    """The model learns at this scale, and so will run at it by default. A teacher knows its own best."""
    if size == "full":
        return Scaling()
    if size is None:
        return Scaling(max_pixels=teacher.info.max_pixels if teacher else 0)
    return Scaling(size, size[0] * size[1])


def _check_folder(out: Path, checkpoint: Path, resume: bool) -> None:
    files = [checkpoint, out / "model.safetensors", out / "model.onnx"]
    if resume and not checkpoint.exists():
        raise DrypointError(f"There is no run to resume in {out}. Leave out --resume to start one.")
    if not resume and any(path.exists() for path in files):
        raise DrypointError(f"{out} already holds a run. Add --resume to go on with it, or choose another --out.")
    check_outputs(files)


def _check_same_run(checkpoint: Path, identity: str, recipe: Recipe, has_same_sources: bool) -> None:
    stored = read_metadata(checkpoint).get("identity", "")
    if stored in {identity, identity.removeprefix(IDENTITY_MARK)}:
        return
    model = checkpoint.with_name("model.safetensors")
    has_same_recipe = not model.exists() or read_info(model).recipe == json.loads(json.dumps(recipe.to_tables()))
    if stored.startswith(IDENTITY_MARK) or not has_same_sources or not has_same_recipe:
        raise DrypointError(
            f"{checkpoint} is from a run with another recipe, teacher or other pictures. Resume with the same "
            "ones, or start from its model with --init and a new --out."
        )
    log.warning(
        "%s is from Drypoint 0.2.0, which chose or held out other pictures. It goes on with today's.", checkpoint
    )


@contextmanager
def _tidying(store: Store, checkpoint: Path) -> Iterator[None]:
    """Decoded labels are made afresh by each run, and a run that never took a step leaves no frames behind."""
    store.remove(LABELLED if checkpoint.exists() else "")
    try:
        yield
    finally:
        store.remove(LABELLED if checkpoint.exists() else "")


@contextmanager
def _naming_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise DrypointError("Training ran out of memory. Lower crop or batch in the recipe.") from error
        raise


class _Record:
    """All that the first process alone does: it reports, validates and writes."""

    def __init__(
        self,
        learner: Learner,
        lessons: Lessons,
        batches: Batches,
        out: Path,
        identity: str,
        report: Callable[[Progress], None],
        usual: ModelInfo,
    ) -> None:
        """`usual` is the model's metadata before any validation."""
        self._learner, self._lessons, self._batches, self._out = learner, lessons, batches, out
        self._identity, self._report, self._usual = identity, report, usual
        self._steps, self._first_step = learner.recipe.schedule.steps, learner.step + 1
        self._saved = -float("inf")

    @cached_property
    def _curves(self) -> SummaryWriter:
        return SummaryWriter(str(self._out / "curves"), purge_step=self._first_step)

    def note(self, losses: dict[int, float], ending: bool) -> None:
        learner = self._learner
        for step, loss in losses.items():
            self._report(Progress(step, self._steps, loss))
            self._curves.add_scalar("training/loss", loss, step)
        if _is_validated(learner):
            learner.best = self._judge()
            self._publish(learner.best)
        if _is_validated(learner) or ending or time.monotonic() - self._saved > CHECKPOINT_SECONDS:
            learner.save(self._out / "checkpoint.safetensors", self._identity)
            self._saved = time.monotonic()

    def judge_start(self) -> None:
        """The first weights stand unless training betters them."""
        self._learner.best = self._judge()

    def finish(self) -> ModelInfo:
        """A stop between validations is judged for the model but kept out of the checkpoint, so that a resumed run
        ends exactly as an unbroken one does."""
        best = self._learner.best
        return self._publish(best if best and _is_validated(self._learner) else self._judge())

    def close(self) -> None:
        if "_curves" in vars(self):
            self._curves.close()

    def _judge(self) -> Candidate:
        learner, checks = self._learner, self._lessons.checks()
        rules = learner.recipe.model.rules
        candidate = validate(learner.average, rules, self._batches, checks, learner.step, self._usual.threshold)
        self._report(Progress(learner.step, self._steps, figures=candidate.figures))
        for name, value in candidate.figures.items():
            self._curves.add_scalar(name.replace("_", "/"), value, learner.step)
        return candidate if learner.best is None or candidate.merit >= learner.best.merit else learner.best

    def _publish(self, chosen: Candidate) -> ModelInfo:
        learner = self._learner
        figures = {
            "steps": learner.step,
            "kept_step": chosen.step,
            "minutes": round(learner.seconds / 60, 1),
            "device": learner.device.type,
            **chosen.figures,
            "pictures": self._lessons.pictures,
            "validation_pictures": self._lessons.held,
        }
        info = replace(self._usual, threshold=chosen.threshold, rules=chosen.rules, training=figures)
        save_model(self._out / "model.safetensors", chosen.tensors, info)
        return info


def _is_validated(learner: Learner) -> bool:
    schedule = learner.recipe.schedule
    return learner.step % schedule.validate_every == 0 or learner.step == schedule.steps


def _loop(
    learner: Learner,
    batches: Batches,
    record: _Record | None,
    rank: int,
    minutes: float | None,
    stop: Callable[[], bool],
) -> None:
    queued = GPU_STEPS_QUEUED if learner.device.type == "cuda" else 1
    started, earlier = time.monotonic(), learner.seconds
    with closing(batches.stream(range(learner.step, learner.recipe.schedule.steps))) as stream:
        for batch in stream:
            learner.learn(batch, rank)
            if learner.step % queued and not _is_validated(learner):
                continue
            losses = learner.losses()
            spent = time.monotonic() - started
            learner.seconds = earlier + spent
            ending = processes.any_says(stop() or (minutes is not None and spent >= 60 * minutes), learner.device)
            if record:
                record.note(losses, ending)
            if ending:
                return
