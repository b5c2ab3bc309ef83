import itertools
import json
import os
import pickle
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from drypoint import DrypointError, EdgeDetector, Edges, Look
from drypoint.drawing.vectors import to_json, to_svg
from drypoint.edges import PackedLines
from drypoint_kernels.ops.draw import Pen
from scenes import save

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
SVG = "{http://www.w3.org/2000/svg}"
BOXES = np.full((120, 200, 3), 30, np.uint8)
BOXES[30:90, 20:80] = BOXES[40:80, 120:180] = 230
SIDES = [(19.5, 29.5, 79.5, 89.5), (119.5, 39.5, 179.5, 79.5)]
SOBEL = ("--model", "sobel")


def bounds(points):
    return (*np.min(points, axis=0), *np.max(points, axis=0))


@pytest.fixture
def boxes(cli):
    return save(Path("in.png"), BOXES)


def test_json_holds_each_box_as_one_closed_line_of_few_points(cli, boxes):
    cli("predict", boxes, "out.json", "--simplify", "1")
    record = json.loads(Path("out.json").read_text())
    assert (record["width"], record["height"], record["tolerance_px"]) == (200, 120, 1)
    np.testing.assert_allclose(sorted(bounds(line["points"]) for line in record["lines"]), SIDES, atol=0.6)
    for line in record["lines"]:
        assert line["closed"]
        assert len(line["points"]) <= 14
        assert line["probability"] > 0.6
        assert 0 <= line["uncertainty"] < 0.3


def test_svg_holds_the_same_paths_in_the_colours_asked_for(cli, boxes):
    cli("predict", boxes, "out.svg", "--colour", "red", "--background", "white", *SOBEL)
    root = ElementTree.parse("out.svg").getroot()
    assert root.get("viewBox") == "-0.5 -0.5 200 120"
    assert (root.find(f"{SVG}rect").get("fill"), root.find(f"{SVG}g").get("stroke")) == ("#ffffff", "#ff0000")
    outlines = [path.get("d") for path in root.iter(f"{SVG}path")]
    assert [outline[-1] for outline in outlines] == ["Z", "Z"]
    points = [[tuple(map(float, pair.split(","))) for pair in outline[1:-1].split("L")] for outline in outlines]
    np.testing.assert_allclose(sorted(map(bounds, points)), SIDES, atol=0.3)


def test_a_region_is_reported_in_the_pictures_own_coordinates():
    session = EdgeDetector("sobel").session(region=(100, 20, 95, 80))
    edges, overlay = session(BOXES), session.draw(BOXES)
    (line,) = edges.lines
    np.testing.assert_allclose(bounds(line.points), SIDES[1], atol=0.3)
    np.testing.assert_allclose(bounds(np.argwhere(edges.thin)[:, ::-1]), SIDES[1], atol=0.5)
    assert not edges.probability[:, :100].any()
    np.testing.assert_array_equal(overlay[:, :100], BOXES[:, :100])


def test_a_folder_gives_a_file_each_and_names_a_picture_that_the_region_misses(cli):
    save(Path("in/large.png"), BOXES)
    save(Path("in/small.png"), BOXES[:50])
    message = cli("predict", "in", "out", "--format", "svg", "--region", "0,0,100,100", *SOBEL, fails=True)
    assert "small.png: The region 0,0,100,100" in message
    assert os.listdir("out") == ["large.svg"]


@pytest.mark.parametrize(
    ("size", "length", "count"), [(None, 100, 2), (None, 215, 1), ("100x60", 215, 1), (None, 300, 0)]
)
def test_the_least_length_is_in_the_pictures_pixels(size, length, count):
    assert len(EdgeDetector("sobel", size=size, min_length=length)(BOXES).lines) == count


@pytest.mark.parametrize(
    ("options", "ground", "ink"),
    [
        (("--background", "white"), (255, 255, 255), (0, 0, 0)),
        (("--background", "black"), (0, 0, 0), (255, 255, 255)),
        (("--view", "thin", "--colour", "#ff8000"), (0, 0, 0), (255, 128, 0)),
        (("--background", "transparent", "--colour", "blue"), (0, 0, 255, 0), (0, 0, 255, 255)),
    ],
)
def test_lines_are_drawn_in_any_colour_on_any_background(cli, boxes, options, ground, ink):
    cli("predict", boxes, "out.png", "--line-width", "3", *options, *SOBEL)
    picture = Image.open("out.png")
    assert (picture.getpixel((50, 60)), picture.getpixel((50, 30))) == (ground, ink)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("out.jpg", "--background", "transparent"), "cannot hold transparency"),
        (("out.png", "--background", '"/><script>'), "not a colour"),
        (("out.svg", "--simplify", "nan"), "distance in pixels"),
        (("out.png", "--region", "1,2,3"), "X,Y,WIDTH,HEIGHT"),
        (("out.png", "--region", "150,0,51,10"), "which is 200x120"),
        (("out.png", "--min-length", "-1"), "least length"),
        (("out.dxf",), "Cannot tell the format"),
    ],
)
def test_a_wish_that_cannot_be_met_is_named_and_writes_nothing(cli, boxes, arguments, cause):
    assert cause in cli("predict", boxes, *arguments, *SOBEL, fails=True)
    assert os.listdir() == ["in.png"]


def edges_of(runs, closed, uncertainty=None):
    runs = [[*run, run[0]] if loop else run for run, loop in zip(runs, closed, strict=True)]
    packed = PackedLines(
        np.array([point for run in runs for point in run], np.float32).reshape(-1, 2),
        np.cumsum([0, *map(len, runs)]),
        np.array(closed, bool),
        np.full(len(runs), 2 / 3),
        None if uncertainty is None else np.full(len(runs), uncertainty),
    )
    return Edges((12_000, 200), {}, lambda: packed, explained=False)


def written(edges, tolerance):
    return [line["points"] for line in json.loads(to_json(edges, tolerance))["lines"]]


def walks(seed):
    """Lines that double back and loops, with coordinates of one digit and of five."""
    random = np.random.default_rng(seed)
    starts = random.choice([0, 9, 99, 9999], 5)
    runs = [
        np.abs(random.normal(0.3, 1, (count, 2)).cumsum(axis=0) + np.array([start, 0]))
        for start, count in zip(starts, (3, 60, 2, 9, 4), strict=True)
    ]
    return edges_of(runs, [len(run) > 2 and random.random() < 0.5 for run in runs], uncertainty=0.12345)


@quick
@given(st.integers(0, 1000), st.floats(0.05, 5))
def test_no_point_lies_further_from_the_written_line_than_the_tolerance(seed, tolerance):
    edges = walks(seed)
    for line, kept in zip(edges.lines, written(edges, tolerance), strict=True):
        corners = np.float32(kept if line.closed else [*kept, *kept[::-1]])  # An open line, there and back.
        distances = [abs(cv2.pointPolygonTest(corners, point, measureDist=True)) for point in line.points.tolist()]
        assert max(distances) <= tolerance + 1e-3


def douglas_peucker(points, tolerance):
    """The points that are kept, except the last."""
    start, way = points[0], points[-1] - points[0]
    nearest = [start + way * np.clip((point - start) @ way / (way @ way), 0, 1) for point in points]
    distances = np.linalg.norm(points - nearest, axis=1)
    if distances.max() <= tolerance:
        return [start.tolist()]
    corner = distances.argmax()
    return douglas_peucker(points[: corner + 1], tolerance) + douglas_peucker(points[corner:], tolerance)


@quick
@given(st.integers(0, 1000), st.floats(0.05, 50))
def test_the_points_written_are_douglas_and_peuckers_and_a_loop_keeps_three(seed, tolerance):
    edges = walks(seed)
    for line, kept in zip(edges.lines, written(edges, tolerance), strict=True):
        points = line.points.astype(float).round(2)
        count = len(points)
        corners = [0, count // 3, 2 * count // 3, count] if line.closed else [0, count - 1]
        parts = [points.take(range(a, b + 1), axis=0, mode="wrap") for a, b in itertools.pairwise(corners)]
        expected = [point for part in parts for point in douglas_peucker(part, tolerance - 0.005 * 2**0.5)]
        assert kept == (expected if line.closed else [*expected, points[-1].tolist()])


@quick
@given(st.integers(0, 1000))
def test_a_row_with_every_point_is_what_pythons_json_would_write(seed):
    edges = walks(seed)
    head = {"index": 3, "time_s": 0.12, "camera": 'the "L" gate'}
    means = {"probability": 0.667, "uncertainty": 0.123}
    lines = [
        {"points": one.points.astype(float).round(2).tolist(), "closed": one.closed} | means for one in edges.lines
    ]
    record = head | {"width": 12_000, "height": 200, "tolerance_px": 0.0, "lines": lines}
    assert to_json(edges, 0.0, head).decode() == json.dumps(record, separators=(",", ":"))


def test_svg_and_json_hold_the_same_points():
    edges = walks(0)
    paths = ElementTree.fromstring(to_svg(edges, Pen((0, 0, 0)), None, 1)).iter(f"{SVG}path")
    for path, line in zip(paths, json.loads(to_json(edges, 1))["lines"], strict=True):
        assert path.get("d") == "M" + "L".join(f"{x},{y}" for x, y in line["points"]) + "Z" * line["closed"]


def test_a_picture_with_no_lines_has_an_empty_list_and_no_paths():
    edges = EdgeDetector("sobel")(np.zeros_like(BOXES))
    assert edges.lines == []
    assert to_json(edges) == b'{"width":200,"height":120,"tolerance_px":0.25,"lines":[]}'
    assert "<path" not in to_svg(edges, Pen((0, 0, 0)))


@pytest.mark.parametrize(
    ("run", "kept"),
    [
        ([(0, 0), *((x, 5) for x in range(1, 50)), (50, 0)], [[0, 0], [1, 5], [49, 5], [50, 0]]),
        ([(0, 0), (9, 0), (5, 0)], [[0, 0], [9, 0], [5, 0]]),  # In line with the chord, but beyond its end.
        ([(1, 1), (3, 1), (1, 1)], [[1, 1], [3, 1], [1, 1]]),  # A chord of no length.
        ([(1, 1), (1, 1), (1.1, 1), (1, 1)], [[1, 1], [1, 1]]),
    ],
)
def test_a_straight_run_is_simplified_to_its_ends(run, kept):
    (line,) = json.loads(to_json(edges_of([run], [False])))["lines"]
    assert line == {"points": kept, "closed": False, "probability": 0.667, "uncertainty": None}


def test_edges_can_be_sent_to_another_process_and_outlive_their_picture_and_detector():
    frame = BOXES.copy()
    with EdgeDetector("sobel", size="100x60") as detect:
        pending = detect.session().start(frame, Look(opacity=0))
        frame[:] = 0
    edges, picture = pending.result()
    np.testing.assert_array_equal(picture, BOXES)
    lines = pickle.loads(pickle.dumps(edges)).lines
    np.testing.assert_allclose(sorted(bounds(line.points) for line in lines), SIDES, atol=0.6)
    with pytest.raises(DrypointError, match="closed"):
        detect(frame)
