import logging
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from drypoint import DrypointError
from drypoint.labels import LabelOptions, check_samples, open_dataset
from drypoint.media.demo import demo_frame
from drypoint.scoring.agreement import agreement
from drypoint_train.training.sheet import write_sheet
from scenes import save, scene, scene_with_regions, write_dataset

RGB, OUTLINE, REGIONS = scene_with_regions(0)
RIGHT_HALF = np.indices(OUTLINE.shape)[1] >= 48


def read(folder, mask, name="a.png", **options):
    """The labels of a dataset with this one mask, after its checks."""
    height, width = np.asarray(mask).shape[:2]
    save(folder / "images/a.png", cv2.resize(RGB, (width, height)))
    if isinstance(mask, np.ndarray) and mask.dtype == np.uint16 and mask.ndim == 3:
        (folder / "masks").mkdir(exist_ok=True)
        cv2.imwrite(str(folder / "masks" / name), mask)
    else:
        save(folder / "masks" / name, mask)
    samples = open_dataset(folder, options=LabelOptions(**options)).split()
    check_samples(samples)
    return samples[0].read_labels()[0]


def palette(numbers):
    picture = Image.fromarray(numbers.astype(np.uint8)).convert("P")
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0] + [224, 224, 192] * 252)
    return picture


def on_transparency(colours, opacity, dtype=np.uint8):
    return np.dstack([np.broadcast_to(colours, (*opacity.shape, 3)), opacity]).astype(dtype)


def with_patch(mask, value):
    mask = mask.copy()
    mask[:9, :20] = value
    return mask


def farthest(first, second):
    """The greatest distance from a pixel of either set of lines to the other."""
    pairs = (first, second), (second, first)
    return max(cv2.distanceTransform(np.uint8(to == 0), cv2.DIST_L2, 5)[one > 0].max() for one, to in pairs)


CLASSES = (OUTLINE * (1 + 2 * RIGHT_HALF)).astype(np.uint8)
LINE_MASKS = {
    "1-bit": OUTLINE,
    "0/1": OUTLINE.astype(np.uint8),
    "16-bit": OUTLINE.astype(np.uint16) * 65535,
    "red": OUTLINE[..., None] * np.array([255, 0, 0], np.uint8),
    "black on white": (~OUTLINE).astype(np.uint8) * 255,
    "0 on 1": (~OUTLINE).astype(np.uint8),
    "palette": palette(OUTLINE),
    "class numbers": CLASSES,
    "class numbers far apart": (OUTLINE * (1 + 199 * RIGHT_HALF)).astype(np.uint8),
    "class numbers in RGB": np.dstack([CLASSES] * 3),
    "class numbers in 16 bits": CLASSES.astype(np.uint16) * 1000,
    "class colours": palette(CLASSES),
    "an ignored patch": with_patch(CLASSES, 255),
    "an ignored patch in a palette": palette(with_patch(CLASSES, 255)),
    "an ignored patch in 16 bits": with_patch(CLASSES.astype(np.uint16), 65535),
    "an ignored frame": np.pad(CLASSES[2:-2, 2:-2], 2, constant_values=255),
    "black on transparency": on_transparency(0, OUTLINE * 255),
    "faint on transparency": on_transparency(255, OUTLINE * (60 + 195 * RIGHT_HALF)),
    "black on 16-bit transparency": on_transparency(0, OUTLINE * 65535, np.uint16),
    "colours on 16-bit transparency": on_transparency(RIGHT_HALF[..., None] * 60000, OUTLINE * 65535, np.uint16),
    "strokes over a hidden photograph": on_transparency(RGB, OUTLINE * 255),
    "grey and alpha": on_transparency(0, OUTLINE * 255)[..., 2:].copy(),
}


@pytest.mark.parametrize("kind", LINE_MASKS)
def test_every_kind_of_line_mask_gives_the_same_labels(tmp_path, kind):
    expected = np.pad(OUTLINE[2:-2, 2:-2], 2) if "frame" in kind else OUTLINE
    if "patch" in kind:
        expected = with_patch(OUTLINE, False)
    np.testing.assert_array_equal(read(tmp_path, LINE_MASKS[kind]), expected * 255)


def test_a_float_mask_with_a_negative_ignore_value(tmp_path):
    labels = read(tmp_path, with_patch(OUTLINE.astype(np.float32), -1), "a.tif")
    np.testing.assert_array_equal(labels, with_patch(OUTLINE, False) * 255)


def test_a_jpeg_mask_keeps_its_lines_and_loses_its_ringing(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, OUTLINE * np.uint8(255), "a.jpg") >= 128, OUTLINE)


def test_greys_are_the_share_of_annotators_unless_they_are_called_classes(tmp_path):
    mask = (OUTLINE * (51 + 204 * RIGHT_HALF)).astype(np.uint8)
    np.testing.assert_array_equal(read(tmp_path, mask), mask)
    np.testing.assert_array_equal(read(tmp_path, mask, greys="classes"), OUTLINE * 255)


@pytest.mark.parametrize(
    ("mask", "remedy", "options"),
    [
        (np.where(RIGHT_HALF, OUTLINE * 255, OUTLINE).astype(np.uint8), "--ignore 255", {"ignore": 255}),
        (np.pad(CLASSES, 40, constant_values=255), "--ignore 255", {"ignore": 255}),
        (with_patch(OUTLINE * np.uint8(255), 128), "--ignore", {"ignore": 128}),
        (OUTLINE * np.random.default_rng(0).integers(1, 6, OUTLINE.shape, np.uint8), "--greys", {"greys": "classes"}),
        (np.pad(np.full((16, 400), 255, np.uint8), 30), "--labels", {"labels": "lines"}),
    ],
)
def test_an_ambiguous_mask_is_refused_with_its_name_and_the_option_that_settles_it(tmp_path, mask, remedy, options):
    with pytest.raises(DrypointError, match=rf"masks/a\.png.*{remedy}"):
        read(tmp_path, mask)
    assert set(np.unique(read(tmp_path, mask, **options))) == {0, 255}


@pytest.mark.parametrize(
    "mask",
    [
        REGIONS,
        REGIONS * np.uint8(85),
        255 - REGIONS * np.uint8(50),
        REGIONS.astype(np.uint16) * 1000,
        palette(REGIONS),
        np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [200, 0, 0]], np.uint8)[REGIONS],
        on_transparency(REGIONS[..., None] * 40 - 40, (REGIONS > 0) * 255),
    ],
    ids=["classes", "greys", "on white", "instances", "palette", "colours", "on transparency"],
)
def test_class_and_instance_masks_give_their_outlines_and_say_so(tmp_path, caplog, monkeypatch, mask):
    monkeypatch.setattr(logging.getLogger("drypoint"), "propagate", True)
    caplog.set_level(logging.INFO, "drypoint")
    np.testing.assert_array_equal(read(tmp_path, mask), OUTLINE * 255)
    assert "filled regions" in caplog.text


@pytest.mark.parametrize("side", [3, 8, 40, 70, 76])
def test_a_filled_square_of_any_size_gives_its_outline(tmp_path, side):
    start, mask, outline = (80 - side) // 2, *np.zeros((2, 80, 80), np.uint8)
    mask[start : start + side, start : start + side] = 255
    cv2.rectangle(outline, (start, start), (start + side - 1, start + side - 1), 255)
    labels = read(tmp_path, mask)
    assert farthest(labels, outline) <= 1
    assert np.count_nonzero(labels) <= 4 * side


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_compressed_or_blurred_regions_give_single_outlines(tmp_path, name):
    labels = read(tmp_path, cv2.GaussianBlur(REGIONS * np.uint8(85), (0, 0), 0.7), name)
    assert farthest(labels, OUTLINE) <= 3
    assert np.count_nonzero(labels) < 1.2 * np.count_nonzero(OUTLINE)


def test_the_unlabelled_band_of_pascal_voc_gives_one_line(tmp_path):
    disc = cv2.circle(np.zeros((80, 96), np.uint8), (48, 40), 25, 2, -1)
    labels = read(tmp_path, palette(cv2.circle(disc, (48, 40), 25, 255, 4)))
    assert farthest(labels, cv2.circle(np.zeros_like(disc), (48, 40), 25, 1)) <= 1.5


@pytest.mark.parametrize("width", [2, 3, 5, 7])
def test_thick_strokes_stay_lines(tmp_path, width):
    strokes = cv2.dilate(OUTLINE * np.uint8(255), np.ones((width, width), np.uint8))
    np.testing.assert_array_equal(read(tmp_path, strokes), strokes)


def test_a_filled_mask_among_lines_is_named(cli):
    save(write_dataset(Path("data"), 6) / "masks/0.png", (REGIONS > 0) * np.uint8(255))
    assert "look filled" in cli("eval", "--data", "data", "--model", "canny", "--thresholds", "1")


def test_the_reading_is_settled_even_where_most_masks_are_blank(tmp_path):
    save(write_dataset(tmp_path, 60, np.zeros_like) / "masks/0.png", REGIONS)
    np.testing.assert_array_equal(open_dataset(tmp_path).split()[0].read_labels()[0], OUTLINE * 255)


def test_a_photograph_in_place_of_a_mask_is_refused(tmp_path):
    with pytest.raises(DrypointError, match=r"a\.png looks like a photograph"):
        read(tmp_path, demo_frame(0, (96, 80)))


def test_blank_masks_alone_are_refused(tmp_path):
    with pytest.raises(DrypointError, match="every mask is blank"):
        check_samples(open_dataset(write_dataset(tmp_path, 2, np.zeros_like)).split())


def test_a_turned_photo_pairs_with_its_upright_mask(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "images/a.png", np.rot90(RGB).copy(), exif=exif)
    save(tmp_path / "masks/a.png", OUTLINE)
    samples = open_dataset(tmp_path).split()
    assert check_samples(samples) == [OUTLINE.shape]
    np.testing.assert_array_equal(samples[0].read_picture(), RGB)


def test_the_sheet_shows_lines_that_are_thinner_than_its_pixels(tmp_path):
    mask = np.zeros((960, 1920), np.uint8)
    mask[401] = 255
    save(tmp_path / "images/a.png", np.zeros_like(mask))
    save(tmp_path / "masks/a.png", mask)
    write_sheet(tmp_path / "sheet.png", open_dataset(tmp_path).split())
    red, green, _ = np.asarray(Image.open(tmp_path / "sheet.png")).transpose(2, 0, 1)
    assert np.count_nonzero((green == 255) & (red < 100)) == 480


@pytest.mark.parametrize("radius", [0.5, 1, 4.3, 9.99, 60])
def test_agreement_is_the_mean_of_the_strongest_label_within_the_radius(radius):
    random = np.random.default_rng(0)
    labels = random.integers(0, 256, (3, 30, 41), np.uint8) * (random.random((3, 30, 41)) < 0.01)
    places = np.indices(labels.shape[1:]).reshape(2, -1)
    near = np.hypot(*(places[:, :, None] - places[:, None])) <= radius
    expected = (near * labels.reshape(3, 1, -1)).max(axis=2).mean(axis=0) / 255
    np.testing.assert_allclose(agreement(labels, radius).ravel(), expected, atol=1e-6)


def test_reading_a_large_mask_takes_a_few_bytes_a_pixel(tmp_path):
    save(tmp_path / "images/a.png", scene(0)[0])
    save(tmp_path / "masks/a.png", cv2.resize(REGIONS, (3000, 2000), interpolation=cv2.INTER_NEAREST), compress_level=1)
    tracemalloc.start()
    open_dataset(tmp_path).split()[0].read_labels()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 * 3000 * 2000
