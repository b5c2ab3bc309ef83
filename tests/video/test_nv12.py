import av
import cv2
import numpy as np
import pytest

from clips import read_clip, steady, write_clip
from drypoint import Capture, DrypointError, EdgeDetector, Look, Nv12, stream
from drypoint.media.demo import demo_frame
from drypoint.media.video_frames import from_video_frame
from scenes import scene

FFMPEG_MATRIX = {"bt601": 6, "bt709": 1}


def as_video(rgb, pixels="nv12", matrix="bt709", full_range=False):
    """FFmpeg's conversion, which shares no code with Drypoint's."""
    tags = {"dst_colorspace": {"bt601": "ITU601", "bt709": "ITU709"}[matrix], "dst_color_range": 1 + full_range}
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=pixels, **tags)
    frame.colorspace, frame.color_range = FFMPEG_MATRIX[matrix], 1 + full_range
    return frame


def as_nv12(rgb, matrix="bt709", full_range=False):
    packed, rows = as_video(rgb, "nv12", matrix, full_range).to_ndarray(), len(rgb)
    return Nv12(packed[:rows], packed[rows:].reshape(rows // 2, -1, 2), matrix, full_range)


def agreement(one, other):
    """F within a pixel."""
    near = [cv2.dilate(lines.astype(np.uint8), np.ones((3, 3))) > 0 for lines in (one, other)]
    precision, recall = near[1][one].mean(), near[0][other].mean()
    return 2 * precision * recall / (precision + recall)


@pytest.mark.parametrize(("size", "network"), [((320, 240), None), ((1280, 720), "426x240")])
def test_nv12s_lines_agree_with_rgbs(size, network):
    frame = as_video(demo_frame(0, size))
    with EdgeDetector(size=network, precision="fp32") as detect:
        assert agreement(detect(frame).thin, detect(frame.to_ndarray(format="rgb24")).thin) >= 0.95


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
def test_the_matrix_and_range_hold_for_the_picture_and_for_its_lines(matrix, full_range):
    rgb = np.full((64, 96, 3), (40, 200, 60), np.uint8)
    rgb[:, 48:] = 10, 20, 90
    given = as_nv12(rgb, matrix, full_range)
    before = given.packed().copy()
    drawn = EdgeDetector("sobel").draw(given, Look(colour="#e03080", line_width=9))
    assert (drawn.matrix, drawn.full_range) == (matrix, full_range)
    np.testing.assert_array_equal(given.packed(), before)
    np.testing.assert_allclose(drawn.rgb()[32, [8, 48, 88]], [(40, 200, 60), (224, 48, 128), (10, 20, 90)], atol=3)


@pytest.mark.parametrize(("rows", "matrix"), [(718, "bt601"), (720, "bt709")])
def test_the_default_matrix_follows_the_height(rows, matrix):
    assert Nv12(np.zeros((rows, 4), np.uint8), np.zeros((rows // 2, 2, 2), np.uint8)).matrix == matrix


def test_any_row_pitch_gives_the_same_overlay():
    packed, detect = as_nv12(scene(0)[0]), EdgeDetector("canny")
    y, uv = np.pad(packed.y, ((0, 0), (0, 32)))[:, :96], np.pad(packed.uv, ((0, 0), (0, 7), (0, 0)))[:, :48]
    np.testing.assert_array_equal(detect.draw(Nv12(y, uv, "bt709")).packed(), detect.draw(packed).packed())


@pytest.mark.parametrize(
    ("y", "uv", "cause"),
    [
        (np.zeros((4, 4), np.uint8), np.zeros((2, 4), np.uint8), "shape"),
        (np.zeros((5, 4), np.uint8), np.zeros((2, 2, 2), np.uint8), "even sides"),
        (np.zeros((4, 4), np.uint16), np.zeros((2, 2, 2), np.uint8), "uint8, not uint16"),
        (b"bytes", np.zeros((2, 2, 2), np.uint8), "not bytes"),
    ],
)
def test_planes_that_are_not_nv12_are_refused(y, uv, cause):
    with pytest.raises(DrypointError, match=cause):
        Nv12(y, uv)


@pytest.mark.parametrize("pixels", ["yuv420p", "nv12", "yuvj420p", "yuv422p", "yuv444p", "yuv420p10le", "yuyv422"])
def test_a_video_frame_is_read_in_its_true_colours_and_drawn_on_in_kind(pixels):
    rgb = cv2.GaussianBlur(scene(1)[0], (0, 0), 1.5)
    frame = as_video(rgb, pixels, full_range=pixels == "yuvj420p")
    frame.pts = 7
    picture = from_video_frame(frame)
    assert np.abs((picture if pixels == "yuv444p" else picture.rgb()).astype(int) - rgb).mean() < 2.5
    drawn = EdgeDetector("canny").draw(frame, Look(colour="white"))
    assert (drawn.pts, drawn.format.name) == (7, "rgb24" if pixels == "yuv444p" else pixels)
    changed = np.abs(drawn.to_ndarray(format="rgb24").astype(int) - rgb).max(axis=2) > 25
    assert 0.01 < changed.mean() < 0.2


def test_a_program_may_refill_its_planes_for_each_frame():
    planes = as_nv12(scene(0)[0])

    def camera():
        for level in (50, 200):
            planes.y[:] = level
            yield planes

    first, second = stream(camera(), EdgeDetector("sobel"), capture=Capture(flip="clockwise"))
    assert first.picture.shape == first.rgb.shape == (96, 80, 3)
    assert first.rgb.mean() < second.rgb.mean() - 100


@pytest.mark.parametrize(("size", "matrix"), [((1280, 720), "bt709"), ((640, 480), "bt601")])
def test_video_with_no_colour_tags_is_read_as_players_read_it(cli, size, matrix):
    with av.open("in.mp4", "w") as container:
        video = container.add_stream("libx264", rate=10, width=size[0], height=size[1])
        planes = as_video(np.full((size[1], size[0], 3), (40, 200, 60), np.uint8), "yuv420p", matrix).to_ndarray()
        container.mux([*video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")), *video.encode()])
    cli("stream", "in.mp4", "out.mp4", "frames", "--model", "sobel", "--headless")
    np.testing.assert_allclose(read_clip("out.mp4")[1][0][9, 9], (40, 200, 60), atol=4)
    np.testing.assert_allclose(cv2.imread("frames/000000.png")[9, 9, ::-1], (40, 200, 60), atol=4)


def test_rgb_is_made_only_for_a_caller_who_reads_it(tmp_path):
    frame = next(stream(write_clip(tmp_path / "in.mp4", steady(3)), EdgeDetector("sobel")))
    assert frame.edges.lines
    assert "rgb" not in vars(frame.source)
    assert "picture" not in vars(frame.result)
    assert frame.rgb.shape == frame.picture.shape == (64, 96, 3)
