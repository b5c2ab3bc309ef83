"""The line finder's reference, on maps whose lines are known."""

import itertools
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drypoint.pipeline.tracing import trace
from drypoint_kernels.ops.draw import Pen, paint, positions, strokes, thin_mask
from drypoint_kernels.ops.grid import POINT, SIGMA_UNIT, Skeleton
from drypoint_kernels.ops.lines import find_lines
from drypoint_kernels.ops.resize import Region
from drypoint_kernels.ops.steady import History

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
WHOLE = Region(0, 0, 64, 64)
Y, X = np.indices((64, 64))


def ridge(distance, height=0.9):
    return (height * np.exp(-(distance**2) / 4)).astype(np.float32)


def from_line(angle, shift=0.0, x=X, y=Y):
    return (x - 32) * np.cos(angle) + (y - 32) * np.sin(angle) - shift


def segment(start, end, height=0.9):
    point, start, end = X + 1j * Y, complex(*start), complex(*end)
    along = ((point - start) / (end - start)).real.clip(0, 1)
    return ridge(np.abs(point - start - along * (end - start)), height)


def lines_of(probability, threshold=0.4, **options):
    return trace(find_lines(probability, threshold, **options), WHOLE, has_sigma=False).unpack()


@quick
@given(st.floats(0, np.pi), st.floats(-0.5, 0.5))
def test_a_ridge_at_any_angle_is_one_line_along_its_crest(angle, shift):
    lines = lines_of(ridge(from_line(angle, shift)))
    longest = max((line.points for line in lines), key=len)
    inner = longest[(np.abs(longest - 31.5) < 27).all(axis=1)]
    assert len(inner) >= 53
    assert np.abs(from_line(angle, shift, *inner.T)).max() < 0.15
    assert np.abs(np.diff(longest, axis=0)).max() < 1.7


def test_a_ring_is_one_closed_line_and_its_first_point_is_not_repeated():
    (line,) = lines_of(ridge(np.hypot(X - 30.3, Y - 33.6) - 20))
    assert line.closed
    assert len(np.unique(line.points, axis=0)) == len(line.points)
    np.testing.assert_allclose(np.hypot(*(line.points - (30.3, 33.6)).T), 20, atol=0.15)


def test_three_lines_share_the_point_where_a_t_meets():
    lines = lines_of(np.maximum(segment((8, 20), (56, 20)), segment((30, 20), (30, 56))))
    ends = np.concatenate([line.points[[0, -1]] for line in lines])
    places, uses = np.unique(ends, axis=0, return_counts=True)
    assert sorted(uses) == [1, 1, 1, 3]
    np.testing.assert_allclose(places[uses == 3], [(30, 20)], atol=1.1)


@pytest.mark.parametrize(
    ("pieces", "lengths"),
    [
        ([((8, 30), (30, 30), 0.9), ((30, 30), (56, 30), 0.46)], [49]),  # A faint part hangs on a strong one.
        ([((8, 30), (56, 30), 0.46)], []),  # Alone it is not drawn.
        ([((8, 30), (16, 30), 0.9)], []),  # Too short.
        ([((8, 30), (56, 30), 0.9), ((30, 30), (30, 34), 0.6)], [49]),  # A spur goes.
        ([((8, 30), (24, 30), 0.9), ((36, 30), (56, 30), 0.9)], [17, 21]),  # No bridge over low ground.
    ],
)
def test_which_pieces_are_kept(pieces, lengths):
    lines = lines_of(np.max([segment(*piece) for piece in pieces], axis=0))
    assert sorted(len(line.points) for line in lines) == pytest.approx(lengths, abs=2)


def test_the_least_length_can_be_lowered():
    assert len(lines_of(segment((8, 30), (16, 30)), min_length=8)) == 1


@quick
@given(st.integers(0, 1000))
def test_tracing_uses_every_link_of_a_tangle_once(seed):
    tangle = cv2.GaussianBlur(np.random.default_rng(seed).random((64, 64), np.float32), (0, 0), 1.2) * 4 - 1.5
    skeleton = find_lines(tangle.clip(0, 1), 0.3, min_length=2)
    points = positions(skeleton, WHOLE).T
    expected = sorted(sorted(pair) for pair in points[skeleton.links.T].tolist())
    traced = []
    for line in trace(skeleton, WHOLE, has_sigma=False).unpack():
        run = line.points.tolist() + ([line.points[0].tolist()] if line.closed else [])
        traced += map(sorted, itertools.pairwise(run))
    assert len(expected) > 100
    assert sorted(traced) == expected


def scattered(seed, density):
    """A map of points: noise above, and below it loops that are alone, on a stalk and joined to each other."""
    random = np.random.default_rng(seed)
    on = (random.random((64, 64)) < density).astype(np.uint8)
    on[40:] = 0
    for centre, radius in [
        ((3, 60), 1),
        ((15, 52), random.integers(2, 9)),
        ((32, 56), 4),
        ((48, 52), 4),
        ((56, 52), 4),
    ]:
        cv2.circle(on, centre, int(radius), 1)
    on[45:52, 32] = 1
    points = np.zeros((64, 64), POINT)
    points["level"] = on * random.integers(1, 256, on.shape)
    points["sigma"] = on * random.integers(0, 256, on.shape)
    return points


def links_of(points):
    """Pixels are linked through a side, or through a corner where no side leads round it."""
    on = {(x, y) for y, x in np.argwhere(points["level"]).tolist()}
    return sorted(
        sorted([(x, y), (x + dx, y + dy)])
        for x, y in on
        for dx, dy in [(1, 0), (0, 1), (1, 1), (-1, 1)]
        if (x + dx, y + dy) in on and not (dx and dy and {(x + dx, y), (x, y + dy)} & on)
    )


@quick
@given(st.integers(0, 1000), st.floats(0, 1))
def test_a_map_of_points_is_linked_to_its_neighbours(seed, density):
    points = scattered(seed, density)
    skeleton = Skeleton.from_map(points)
    pixels = list(zip(skeleton.x.tolist(), skeleton.y.tolist(), strict=True))
    assert sorted(sorted([pixels[a], pixels[b]]) for a, b in skeleton.links.T) == links_of(points)
    np.testing.assert_array_equal(skeleton.points, points[skeleton.y, skeleton.x])


@quick
@given(st.integers(0, 1000), st.floats(0, 0.6))
def test_lines_run_from_junction_to_junction_and_carry_the_means_of_their_points(seed, density):
    points = scattered(seed, density)
    links = links_of(points)
    degree = Counter(itertools.chain.from_iterable(links))
    traced = []
    for line in trace(Skeleton.from_map(points), WHOLE, has_sigma=True).unpack():
        pixels = [(int(x), int(y)) for x, y in line.points.tolist()]
        run = pixels + pixels[:1] * line.closed
        traced += map(sorted, itertools.pairwise(run))
        assert len(set(pixels)) == len(pixels)
        assert all(degree[pixel] == 2 for pixel in run[1:-1])
        assert line.closed or 2 not in (degree[run[0]], degree[run[-1]])
        own = np.array([points[y, x] for x, y in pixels])
        assert line.probability == pytest.approx(own["level"].mean() / 255)
        assert line.uncertainty == pytest.approx(own["sigma"].mean() / SIGMA_UNIT)
    assert sorted(traced) == links


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 5, 1024, 1025, 1026, 70_000])
def test_a_row_of_any_length_is_one_line_in_order(count):
    points = np.zeros((1, count + 1), POINT)
    points["level"][0, :count] = 255
    lines = trace(Skeleton.from_map(points), Region(0, 0, count + 1, 1), has_sigma=False).unpack()
    assert [line.points.tolist() for line in lines] == [[[x, 0] for x in range(count)]] * (count > 1)


@pytest.mark.parametrize("speed", [0.1, 0.5, 1, 7])
def test_steady_lines_do_not_trail_a_moving_edge(speed):
    history = History()
    for step in range(int(min(40, 40 / speed))):
        distance = from_line(0.3, speed * step - 20)
        picture = np.dstack([100 + 60 * (distance + 0.5).clip(0, 1)] * 3).astype(np.uint8)
        line = thin_mask(find_lines(ridge(distance), 0.3, history=history, picture=picture), WHOLE, (64, 64))
        assert line.sum() >= 55
        assert np.abs(distance[3:-3][line[3:-3]]).max() <= 1


@quick
@given(st.floats(0, np.pi), st.floats(1.1, 6))
def test_an_enlarged_line_is_unbroken_and_thin(angle, scale):
    side = round(64 * scale)
    mask = thin_mask(find_lines(ridge(from_line(angle)), 0.4), Region(0, 0, side, side), (side, side))
    assert cv2.connectedComponents(mask.view(np.uint8))[0] == 2
    assert 0.85 * side <= mask.sum() <= 1.2 * side


@pytest.mark.parametrize("width", [1, 1.5, 4, 9])
@pytest.mark.parametrize("angle", [0, 0.2, 0.8])
def test_a_stroke_lays_down_its_width_of_ink_at_any_angle(width, angle):
    touched = strokes(find_lines(ridge(from_line(angle, 0.3)), 0.4), WHOLE, 64, width)
    ink = paint(np.zeros((64, 64, 3), np.uint8), touched, Pen((255, 0, 0)))[20:44, :, 0] / 255
    assert ink.sum() / 24 * np.cos(angle) == pytest.approx(width, abs=0.06)
    assert ((ink > 0.05) & (ink < 0.95)).any()


def test_painting_honours_opacity_and_doubt():
    sigma = np.where(Y > 32, 1, 0).astype(np.float32)
    touched = strokes(find_lines(ridge(from_line(0)), 0.4, sigma), WHOLE, 64, 3)
    overlay = paint(np.full((64, 64, 3), 100, np.uint8), touched, Pen((0, 200, 0), 0.5, 3, 1.0, (200, 0, 0)))
    assert overlay[10, 30:35].tolist() == [[100] * 3, *[[50, 150, 50]] * 3, [100] * 3]
    assert overlay[50, 32].tolist() == [150, 50, 50]
