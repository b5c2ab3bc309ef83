from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from drypoint import DrypointError
from drypoint.labels import check_samples, open_dataset
from scenes import save, scene, write_dataset


def palette(outline):
    picture = Image.fromarray(outline.astype(np.uint8)).convert("P")
    picture.putpalette([0, 0, 0, 128, 0, 0])
    return picture


@pytest.mark.parametrize(
    "mask",
    [
        lambda outline: outline,
        lambda outline: outline.astype(np.uint8),
        lambda outline: outline.astype(np.uint16) * 65535,
        lambda outline: outline[..., None] * np.array([255, 0, 0], np.uint8),
        lambda outline: (~outline).astype(np.uint8) * 255,
        lambda outline: (~outline).astype(np.uint8),
        lambda outline: np.dstack([outline * 0] * 3 + [outline * 255]).astype(np.uint8),
        palette,
    ],
    ids=["1-bit", "0/1", "16-bit", "red", "black on white", "0 on 1", "black on transparent", "palette"],
)
def test_every_kind_of_mask_gives_the_same_labels(tmp_path, mask):
    (sample,) = open_dataset(write_dataset(tmp_path, 1, mask)).split()
    np.testing.assert_array_equal(sample.read_labels(), [scene(0)[1] * 255])


def test_a_turned_photo_pairs_with_its_upright_mask(tmp_path):
    (rgb, outline), exif = scene(0), Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "images/a.png", np.rot90(rgb).copy(), exif=exif)
    save(tmp_path / "masks/a.png", outline)
    samples = open_dataset(tmp_path).split()
    assert check_samples(samples) == [outline.shape] and np.array_equal(samples[0].read_picture(), rgb)


def test_several_annotators_come_from_numbered_files_or_folders(tmp_path):
    rgb, outline = scene(0)
    for name in (
        "images/a.png",
        "images/b.png",
        "masks/a.1.png",
        "masks/a.2.png",
        "masks/one/b.png",
        "masks/two/b.png",
        "masks/three/b.png",
    ):
        save(tmp_path / name, rgb if name.startswith("images") else outline)
    assert [len(sample.read_labels()) for sample in open_dataset(tmp_path).split()] == [2, 3]


def test_multicue_has_two_tasks_and_three_seeded_splits(tmp_path):
    for index in range(10):
        rgb, outline = scene(index)
        save(tmp_path / f"images/s{index}.png", rgb)
        for task, people in (("edges", 3), ("boundaries", 2)):
            for person in range(people):
                save(
                    tmp_path / f"ground-truth/images/{task}/s{index}.{person + 1}.png",
                    outline.astype(np.uint16) * 65535,
                )
    tests = [tuple(sample.name for sample in open_dataset(tmp_path, trial=trial).split()) for trial in (1, 2, 3, 1)]
    assert len(set(tests)) == 3 and tests[0] == tests[3] and len(tests[0]) == 2
    edges = open_dataset(tmp_path, "edges")
    assert len(edges.split("train")) == 8 and len(edges.split()[0].read_labels()) == 3


def test_bsds500_has_its_three_splits(shared):
    dataset = open_dataset(shared / "data/BSDS500")
    assert {name: len(samples) for name, samples in dataset.splits.items()} == {"train": 200, "val": 100, "test": 200}
    assert len(dataset.split()[0].read_labels()) >= 4


def test_a_list_as_windows_saves_it_is_the_same_list(tmp_path):
    write_dataset(tmp_path, 2)
    (tmp_path / "clean.lst").write_text("images/0.png masks/0.png\nimages/1.png masks/1.png\n")
    (tmp_path / "messy.lst").write_bytes(
        b"\xef\xbb\xbfimages\\0.png\tmasks\\0.png \r\n\r\n  images/1.png   masks/1.png"
    )
    assert open_dataset(tmp_path / "messy.lst").split() == open_dataset(tmp_path / "clean.lst").split()


def test_every_problem_is_named_before_work_starts(cli):
    data = write_dataset(Path("data"), 4)
    Path("data/masks/1.png").rename("data/masks/stray.png")
    message = cli("train", "fast", "--data", data, "--out", "run", fails=True)
    assert "1.png has no label" in message and "stray.png has no picture" in message
    save(Path("data/masks/1.png"), scene(1, (50, 40))[1])
    Path("data/masks/stray.png").unlink()
    Path("data/images/2.png").write_bytes(b"")
    message = cli("train", "fast", "--data", data, "--out", "run", fails=True)
    assert "1.png is 50x40" in message and "2.png" in message and not Path("run").exists()


@pytest.mark.parametrize(
    ("mask", "cause"),
    [(np.zeros_like, "every mask is blank"), (lambda outline: np.indices(outline.shape)[1] > 50, "filled regions")],
)
def test_masks_that_would_train_a_useless_model_are_refused(tmp_path, mask, cause):
    with pytest.raises(DrypointError, match=cause):
        check_samples(open_dataset(write_dataset(tmp_path, 2, mask)).split())
