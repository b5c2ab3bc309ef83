"""Learning from a teacher: gathering footage, labelling it once, and what carries over."""

import logging
import threading

import cv2
import numpy as np
import pytest
import torch

from drypoint import DrypointError, EdgeDetector
from drypoint.holdout.copies import HeldOut
from drypoint.media.demo import photo
from drypoint.media.sources import opening
from drypoint.model.sources import Model
from drypoint.pipeline.geometry import Scaling
from drypoint_train.data import batches, footage
from drypoint_train.data.duplicates import Seen, thumbnail
from drypoint_train.data.store import Store
from drypoint_train.training.origin import BSDS_TERMS, OWN_TERMS, join_terms
from drypoint_train.training.recipe import load_recipe
from drypoint_train.training.teaching import Teacher
from drypoint_train.training.trainer import Teaching, train
from runs import tensors, tiny
from scenes import save, scene, write_dataset

SOBEL = Teaching(Model("sobel"))


def write_video(path, pictures):
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, pictures[0].shape[1::-1])
    for rgb in pictures:
        video.write(rgb[..., ::-1])
    video.release()
    return path


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "footage/clip.avi", [scene(seed)[0] for seed in range(20, 32)])


def student(folder, steps, distil="drawn_share = 0"):
    path = tiny(folder, steps)
    text = path.read_text().replace("[4, 8]", "[16, 16]").replace("batch = 2", 'batch = 4\noptimiser = "muon"')
    path.write_text(f"{text}warm_up = 5\nlearning_rate = 0.02\n[distil]\n{distil}\n")
    return path


def gather(folder, *sources, held=(), room=1e9, size=None, watch_s=1, stop=lambda: False):
    store = Store(folder / "store")
    footage.gather(list(map(str, sources)), HeldOut(held), store, Scaling(size), room, watch_s, stop)
    return footage.gathered(store)


def test_a_student_learns_a_teachers_lines_from_a_video_with_no_labels(cli, clip, tmp_path):
    recipe = student(tmp_path, 60)
    recipe.write_text(recipe.read_text().replace("every = 10", "every = 60"))
    assert "from the teacher" in cli("train", recipe, "--teacher", "sobel", "--data", clip, "--out", "run")
    rgb = scene(99)[0]
    learned, taught = (EdgeDetector(model, backend="auto")(rgb).probability for model in ("run/model.onnx", "sobel"))
    assert np.corrcoef(learned.ravel(), taught.ravel())[0, 1] > 0.7


def test_a_resumed_student_labels_nothing_twice_needs_no_footage_and_ends_exactly_the_same(clip, tmp_path, monkeypatch):
    labelled, label = [], Teacher.__call__
    monkeypatch.setattr(Teacher, "__call__", lambda self, rgb: labelled.append(rgb.tobytes()) or label(self, rgb))
    monkeypatch.setattr(batches, "FIRST_PIXELS", 10_000)
    canny = Teaching(Model("canny"))  # OpenCV's Sobel magnitude varies in its last bit from call to call.
    recipe = load_recipe(str(student(tmp_path, 14, "drawn_share = 0.1\nreuse = 1")))
    train(recipe, clip, tmp_path / "whole", teaching=canny)
    whole = len(labelled)
    labelled.clear()
    train(recipe, clip, tmp_path / "parts", minutes=1e-9, teaching=canny)
    assert len(labelled) < whole
    with pytest.raises(DrypointError, match="teacher"):
        train(recipe, clip, tmp_path / "parts", resume=True, teaching=SOBEL)
    clip.unlink()
    train(recipe, clip, tmp_path / "parts", resume=True, teaching=canny)
    assert len(labelled) == len(set(labelled)) == whole
    for name in ("checkpoint", "model"):
        torch.testing.assert_close(tensors(tmp_path / "parts", name), tensors(tmp_path / "whole", name), rtol=0, atol=0)


@pytest.mark.parametrize("distil", ["labelled_share = 0.5", "relabel = true\nlabelled_share = 0.5"])
def test_labels_validate_where_there_are_some_and_their_copies_in_the_footage_are_skipped(tmp_path, distil):
    data = tmp_path / "data"
    for split, seeds in (("train", (0, 1)), ("val", (2,)), ("test", (3,))):
        for seed in seeds:
            save(data / split / f"images/{seed}.png", scene(seed)[0])
            save(data / split / f"masks/{seed}.png", scene(seed)[1])
    for seed in (2, 3, 4, 5, 6):
        save(tmp_path / f"footage/{seed}.jpg", scene(seed)[0][:, ::-1])
    recipe = load_recipe(str(student(tmp_path, 2, distil)))
    figures = train(recipe, [tmp_path / "footage", data], tmp_path / "run", teaching=SOBEL).training
    assert (figures["pictures"], figures["validation_pictures"]) == (2 + 3, 1)
    assert "validation_ods" in figures


def test_a_teachers_terms_pass_to_its_student_and_on_from_there(tmp_path):
    recipe, data = load_recipe(str(student(tmp_path, 1))), write_dataset(tmp_path / "mine", 3)
    train(recipe, data, tmp_path / "first", teaching=Teaching(Model("fast")))
    info = train(
        recipe, write_dataset(tmp_path / "BSDS-like", 3), tmp_path / "second", tmp_path / "first/model.safetensors"
    )
    assert info.licence == f"{Model('fast').info.licence} {OWN_TERMS} {BSDS_TERMS}"


def test_terms_are_joined_with_none_lost_and_none_twice():
    assert join_terms(["A only. B too.", "", "B too. C.", "A only."]) == "A only. B too. C."
    assert join_terms(["Not For sale.", "For sale."]) == "Not For sale. For sale."


def test_a_teacher_in_onnx_gives_the_labels_of_its_weights():
    rgb = photo()[::4, ::4].copy()
    weights, graph = (Teacher(Model(name), torch.device("cpu"))(rgb) for name in ("fast", Model("fast").path))
    drawn = weights[0] > 100
    assert drawn.any()
    assert np.abs(weights.astype(int) - graph)[:, drawn].mean() < 8


def test_a_folder_gives_its_pictures_and_videos_at_any_depth_and_names_the_damaged(clip, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("drypoint"), "propagate", True)
    save(clip.parent / "day 2/ü.PNG", scene(1, (200, 100))[0])
    save(clip.parent / "day 2/again.png", scene(1, (200, 100))[0])
    for name in ("bad.jpg", "bad.mp4", "notes.txt"):
        (clip.parent / name).write_text("not a picture")
    frames = gather(tmp_path, clip.parent, size=(100, 100))
    assert [frame.shape for frame in frames] == [(50, 100)] + [(80, 96)] * 12
    assert "bad.jpg" in caplog.text
    assert "bad.mp4" in caplog.text


def test_more_footage_than_there_is_room_for_is_sampled_from_end_to_end(tmp_path):
    clip = write_video(tmp_path / "long.avi", [scene(seed)[0] for seed in range(90)])
    numbers = [frame.number for frame in gather(tmp_path, clip, room=20 * 80 * 96 * 5)]
    assert len(numbers) == len(list((tmp_path / "store").glob("*.planes"))) == 20
    assert min(np.histogram(numbers, [0, 30, 60, 90])[0]) >= 3


def test_a_camera_is_watched_until_it_is_stopped(tmp_path, clip, monkeypatch):
    source, shown = opening.open_source(clip), []
    recorded = list(source.frames(threading.Event()))

    def frames(stop):
        while not stop.wait(0.01):
            shown.append(recorded[len(shown) % len(recorded)])
            yield shown[-1]

    source.live, source.frames, source.connect = True, frames, lambda: None
    monkeypatch.setattr(opening, "open_source", lambda name: source)
    kept = gather(tmp_path, "0", watch_s=600, stop=lambda: len(list(tmp_path.glob("store/*.planes"))) >= 3)
    assert 3 <= len(kept) <= 12


def test_footage_in_which_nothing_changes_is_refused_and_leaves_nothing(tmp_path):
    clip = write_video(tmp_path / "still.avi", [scene(0)[0]] * 5)
    with pytest.raises(DrypointError, match="two frames that differ"):
        train(load_recipe(str(tiny(tmp_path, 1))), clip, tmp_path / "run", teaching=SOBEL)
    assert not list(tmp_path.glob("run/*"))


def noisy(rgb, seed):
    return (rgb + np.random.default_rng(seed).normal(0, 6, rgb.shape)).clip(0, 255).astype(np.uint8)


def with_visitor(rgb):
    return cv2.circle(rgb.copy(), (80, 80), 14, (20, 200, 250), -1)


def test_sensor_noise_makes_no_new_frame_and_a_small_visitor_does():
    seen = Seen()
    seen.add(0, thumbnail(noisy(photo(), 0)))
    assert seen.has(thumbnail(noisy(photo(), 1)))
    assert not seen.has(thumbnail(with_visitor(photo())))


@pytest.mark.parametrize(
    ("change", "is_copy"),
    [
        (lambda rgb: cv2.imdecode(cv2.imencode(".jpg", rgb[::2, ::2], [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 1), True),
        (lambda rgb: rgb // 2 + 30, True),
        (lambda rgb: rgb[:, ::-1], True),
        (np.rot90, True),
        (lambda rgb: rgb[10:-10, 15:-15], True),
        (lambda rgb: rgb[50:-20, 20:-110], True),
        (with_visitor, False),
        (lambda rgb: scene(0)[0], False),
    ],
)
def test_copies_of_a_held_out_picture_are_known_and_a_fixed_cameras_other_frames_are_not(change, is_copy):
    assert HeldOut([scene(1)[0], photo()]).has(np.ascontiguousarray(change(photo()))) == is_copy


def test_a_student_learns_and_runs_at_the_scale_of_its_teacher(tmp_path):
    for seed in range(2):
        save(tmp_path / f"footage/{seed}.png", scene(seed, (400, 200))[0])
    recipe = load_recipe(str(student(tmp_path, 1)))
    train(recipe, write_dataset(tmp_path / "data", 3), tmp_path / "teacher", size=(100, 50))
    teaching = Teaching(Model(tmp_path / "teacher/model.safetensors"))
    assert train(recipe, tmp_path / "footage", tmp_path / "run", teaching=teaching).max_pixels == 5000
    assert {frame.shape for frame in footage.gathered(Store(tmp_path / "run/training-pool"))} == {(50, 100)}


def test_the_first_weights_are_kept_if_training_takes_them_further_from_the_teacher(clip, tmp_path):
    path = student(tmp_path, 3)
    train(load_recipe(str(path)), clip, tmp_path / "first", teaching=SOBEL)
    first = tmp_path / "first/model.safetensors"
    info = train(load_recipe(str(path)), clip, tmp_path / "again", first, teaching=Teaching(Model(first)))
    assert (info.training["kept_step"], info.training["steps"]) == (0, 3)


@pytest.mark.parametrize("also_given", [False, True])
def test_a_video_in_a_labelled_folder_is_named_or_used(cli, tmp_path, also_given):
    write_video(write_dataset(tmp_path / "data", 3) / "day/clip.avi", [scene(seed)[0] for seed in range(20, 24)])
    more = ["--data", "data/day/clip.avi"] if also_given else []
    printed = cli("train", student(tmp_path, 1), "--teacher", "sobel", "--data", "data", *more, "--out", "run")
    assert ("--data data/day/clip.avi" in printed) != also_given
    assert ("Kept 4 of 4 frames" in printed) == also_given


def test_pictures_of_one_kind_are_no_copies_of_each_other():
    def retina(seed):
        veins = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 40, (240, 240, 3)), (0, 0), 3)
        return cv2.circle(np.zeros((240, 240, 3), np.uint8), (120, 120), 110, (1, 1, 1), -1) * np.uint8(150 + veins)

    held_out = HeldOut(map(retina, range(6)))
    assert [held_out.has(retina(seed)[:, ::-1]) for seed in range(4, 12)] == [True] * 2 + [False] * 6
