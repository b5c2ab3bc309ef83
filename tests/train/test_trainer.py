import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drypoint import DrypointError, EdgeDetector
from drypoint.labels import open_dataset
from drypoint.model.sources import Model
from drypoint.scoring.counting import Protocol
from drypoint_train.training import learner
from drypoint_train.training.recipe import load_recipe
from drypoint_train.training.trainer import train
from drypoint_train.training.validation import best_threshold, labelled_check
from drypoint_train.weights import read_tensors, write_tensors
from runs import tensors, tiny
from scenes import save, scene, write_dataset


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "data", 6)


def test_a_run_from_nothing_learns_and_ends_with_a_deployable_model(cli, data, tmp_path):
    recipe = tiny(tmp_path, 120, rules="true")
    recipe.write_bytes(
        b"\xef\xbb\xbf" + recipe.read_bytes().replace(b"every = 10", b"every = 60").replace(b"\n", b"\r\n")
    )
    cli("train", recipe, "--data", data, "--out", "run")
    detect, (rgb, outline) = EdgeDetector("run/model.onnx", backend="onnxruntime"), scene(99)
    thin = detect(rgb).thin
    assert cv2.dilate(outline.view(np.uint8), np.ones((3, 3)))[thin].mean() > 0.8
    assert thin.sum() > outline.sum() / 3
    assert "non-commercial" not in detect.info.licence
    curves = EventAccumulator("run/curves").Reload()
    assert len(curves.Scalars("training/loss")) == 120
    assert detect.info.training["validation_ods"] == pytest.approx(
        max(one.value for one in curves.Scalars("validation/ods")), abs=1e-4
    )
    assert Path("run/labels.jpg").exists()
    assert "--resume" in cli("train", recipe, "--data", data, "--out", "run", fails=True)


def test_a_stopped_and_resumed_run_ends_exactly_as_an_unbroken_one(data, tmp_path):
    recipe = load_recipe(str(tiny(tmp_path, 24)))
    train(recipe, data, tmp_path / "whole")
    assert train(recipe, data, tmp_path / "parts", minutes=1e-9).training["steps"] == 1
    train(recipe, data, tmp_path / "parts", resume=True, stop=iter([False] * 12 + [True]).__next__)
    train(recipe, data, tmp_path / "parts", resume=True)
    for name in ("checkpoint", "model"):
        torch.testing.assert_close(tensors(tmp_path / "parts", name), tensors(tmp_path / "whole", name), rtol=0, atol=0)
    with pytest.raises(DrypointError, match="another recipe"):
        train(load_recipe(str(tiny(tmp_path, 25))), data, tmp_path / "parts", resume=True)


def test_a_checkpoint_of_0_2_0_resumes_though_its_pictures_were_chosen_by_other_rules(data, tmp_path):
    recipe, checkpoint = load_recipe(str(tiny(tmp_path, 3))), tmp_path / "run/checkpoint.safetensors"
    train(recipe, data, tmp_path / "run", minutes=1e-9)
    stored, metadata = read_tensors(checkpoint)
    write_tensors(checkpoint, stored, metadata | {"identity": "0" * 64})
    with pytest.raises(DrypointError, match="another recipe"):
        train(load_recipe(str(tiny(tmp_path, 4))), data, tmp_path / "run", resume=True)
    assert train(recipe, data, tmp_path / "run", resume=True).training["steps"] == 3


def test_a_killed_run_resumes(cli, data, tmp_path):
    arguments = list(map(str, ["train", tiny(tmp_path, 100_000), "--data", data, "--out", "run"]))
    with subprocess.Popen([sys.executable, "-m", "drypoint", *arguments], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Step 30:"))
        process.send_signal(signal.SIGKILL)
    cli(*arguments, "--resume", "--minutes", "0.001")
    assert Model("run/model.onnx").info.training["steps"] > 20


def test_two_processes_train_one_model_under_torchrun(data, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [*launcher, "-m", "drypoint", "train", tiny(tmp_path, 6), "--data", data, "--out", tmp_path / "two"]
    result = subprocess.run(
        command,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Wrote") == 1
    train(load_recipe(str(tiny(tmp_path, 6))), data, tmp_path / "one")
    # The second process's pictures must have reached the gradients.
    assert not torch.equal(*(tensors(tmp_path / run)["current/network.output.weight"] for run in ("one", "two")))


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_saved_model(data, tmp_path, monkeypatch):
    def explode(prediction, batch, recipe, progress, real=learner.total_loss):
        return real(prediction, batch, recipe, progress) * (float("nan") if progress > 0.6 else 1)

    monkeypatch.setattr(learner, "total_loss", explode)
    with pytest.raises(DrypointError, match="not finite at step 13"):
        train(load_recipe(str(tiny(tmp_path, 20))), data, tmp_path / "run")
    assert all(tensor.isfinite().all() for tensor in tensors(tmp_path / "run", "model").values())


def test_fine_tuning_on_thick_masks_keeps_the_first_weights_terms(cli):
    data = write_dataset(
        Path("data"), 5, lambda outline: cv2.dilate(outline.view(np.uint8), np.ones((4, 4))), (200, 150)
    )
    printed = cli("train", "fast", "--data", data, "--out", "run", "--init", "fast", "--minutes", "0.01")
    info, first = Model("run/model.onnx").info, Model("fast").info
    assert info.training["validation_ods"] > 0.6
    assert first.licence in info.licence
    assert first.licence in printed
    assert info.data == f"{first.data}, then data"


def test_a_model_names_its_data_again_only_when_the_data_changes(tmp_path):
    recipe, init = load_recipe(str(tiny(tmp_path, 1))), None
    for stage, name in enumerate(["roads", "roads", "walls", "walls", "roads"]):
        info = train(recipe, write_dataset(tmp_path / f"data{stage}" / name, 2), tmp_path / f"run{stage}", init)
        init = tmp_path / f"run{stage}/model.safetensors"
    assert info.data == "roads, then walls, then roads"


def test_a_second_run_on_one_folder_is_refused_while_the_first_goes_on(data, tmp_path):
    recipe, refusals = load_recipe(str(tiny(tmp_path, 2))), []

    def intrude(progress):
        for resume in (False, True):
            with pytest.raises(DrypointError) as refusal:
                train(recipe, data, tmp_path / "run", resume=resume)
            refusals.append(str(refusal.value))

    assert train(recipe, data, tmp_path / "run", report=intrude).training["steps"] == 2
    assert refusals
    assert all("another run" in refusal for refusal in refusals)


def test_a_run_that_cannot_take_its_first_step_leaves_nothing_in_the_way(data, tmp_path, monkeypatch):
    recipe = load_recipe(str(tiny(tmp_path, 1)))
    with monkeypatch.context() as patch:
        patch.setattr(learner, "total_loss", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
        with pytest.raises(DrypointError, match="out of memory"):
            train(recipe, data, tmp_path / "run")
    assert train(recipe, data, tmp_path / "run").training["steps"] == 1
    assert not (tmp_path / "run/training-pool").exists()


def test_a_camera_sized_picture_is_judged_by_a_window_on_its_labels_at_its_own_tolerance(tmp_path):
    mask = np.zeros((1500, 2000), np.uint8)
    mask[1400, 1700:1900] = 255
    save(tmp_path / "images/a.bmp", mask)
    save(tmp_path / "masks/a.png", mask)
    check = labelled_check(open_dataset(tmp_path).split()[0])
    assert check.rgb.shape == (1280, 1280, 3)
    assert check.rgb[check.truth[0]].tolist() == [[255] * 3] * 200
    assert check.protocol.radius_px((1280, 1280)) == pytest.approx(18.75)


def test_the_threshold_is_the_one_that_draws_the_labelled_line_and_not_the_other():
    probability, truth = np.zeros((40, 60), np.float32), np.zeros((1, 40, 60), bool)
    profile = np.array([0.5, 0.9, 1, 0.9, 0.5])[:, None]
    probability[8:13], probability[28:33], truth[0, 10] = 0.8 * profile, 0.4 * profile, True
    threshold, f = best_threshold([(probability, truth, Protocol(tolerance=2, in_pixels=True))], start=0.34)
    assert 0.36 < threshold < 0.8
    assert f > 0.9


def test_the_trainer_imports_without_the_deployment_stack():
    missing = ["tensorrt", "av", "openvino", "cyclopts", "onnxsim", "segmentation_models_pytorch"]
    code = f"import sys; sys.modules.update(dict.fromkeys({missing}));"
    code += "import drypoint_train.training.trainer, drypoint_train.throughput"
    subprocess.run([sys.executable, "-c", code], check=True)
