"""A file's tags, and the sources that are made of pictures."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from clips import card, steady, write_clip
from drypoint import Capture, DrypointError, EdgeDetector, stream
from drypoint.media.demo import demo_frame, photo
from drypoint.media.sources.opening import open_source
from scenes import save
from senders import number, take


def write(path, frames, prepare, codec="libx264", pixels="yuv420p", **options):
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, rate=25, options=options)
        video.width, video.height, video.pix_fmt = frames[0].width, frames[0].height, pixels
        prepare(video)
        for frame in [*frames, None]:
            container.mux(video.encode(frame))
    return path


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", ["hflip", "vflip"])
def test_a_mirror_tag_is_obeyed_after_the_turn(tmp_path, degrees, mirror):
    frames = [av.VideoFrame.from_ndarray(card(0), "rgb24")]
    path = write(tmp_path / "in.mp4", frames, lambda video: video.set_display_rotation(degrees, **{mirror: True}))
    expected = np.flip(np.rot90(card(0), degrees // 90), 1 if mirror == "hflip" else 0)
    assert np.abs(take(path)[1][0].rgb.astype(int) - expected).mean() < 2


def test_wide_pixels_turn_with_the_picture(tmp_path):
    rgb = take(write_clip(tmp_path / "in.mp4", steady(2), rotation=90, aspect=2))[1][0].rgb
    assert rgb.shape == (192, 64, 3)


def test_interlaced_video_is_not_combed_and_keeps_every_frame_and_its_time(tmp_path):
    def woven(index):
        rgb = np.zeros((64, 160, 3), np.uint8)
        for field in 0, 1:
            rgb[16 + field : 48 : 2, 20 * index + 10 * field :][:, :40] = 255
        return av.VideoFrame.from_ndarray(rgb, "rgb24")

    path = write(tmp_path / "in.mp4", [woven(n) for n in range(5)], lambda _: None, flags="+ilme+ildct", crf="8")
    frames = take(path, capture=Capture(loop=2))[1]
    assert [frame.time_s for frame in frames] == [Fraction(index, 25) for index in range(10)]
    assert (np.abs(np.diff(frames[2].rgb[22:42, :, 0].astype(int), axis=0)) > 128).sum() == 0


def test_hdr_is_shown_in_colour_with_its_highlights(tmp_path):
    # PQ code values of a BT.709 red (200, 50, 50), and of greys at 400 and 1000 nits.
    bands = np.array([[0.493, 0.345, 0.291], [0.653] * 3, [0.752] * 3]).repeat(32, axis=0)
    rgb = np.tile(np.rint(65535 * bands).astype(np.uint16), (32, 1, 1))
    frame = av.VideoFrame.from_ndarray(rgb, "rgb48le").reformat(format="yuv420p10le", dst_colorspace=9)

    def tag(video):
        video.codec_context.color_trc, video.codec_context.color_primaries, video.codec_context.colorspace = 16, 9, 9

    red, bright, brighter = take(write(tmp_path / "in.mp4", [frame], tag, pixels="yuv420p10le"))[1][0].rgb[16, 16::32]
    assert red[0] > 2.5 * red[1:].max()  # Read as ordinary video, it is a brownish (126, 88, 74).
    assert int(brighter[1]) - int(bright[1]) > 10


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    def name(video):
        video.metadata["title"] = video.container.metadata["title"] = "caf??"

    path = write(tmp_path / "in.mkv", [av.VideoFrame.from_ndarray(card(0), "rgb24")], name)
    path.write_bytes(path.read_bytes().replace(b"caf??", b"caf\xe9\xff"))
    assert len(take(path)[1]) == 1


def noisy(index):
    return (
        (photo()[230:294, 300:396] + np.random.default_rng(index).normal(0, 4, (64, 96, 3)))
        .clip(0, 255)
        .astype(np.uint8)
    )


@pytest.mark.parametrize(
    ("names", "make", "continuous"),
    [
        ("frame_{:04d}.png", noisy, True),
        ("{}.jpg", lambda index: demo_frame(index, (96, 64)), True),
        ("IMG_{:04d}.jpg", lambda index: photo()[60 * index :, 90 * index :][:64, :96], False),
        ("{:c}.png", noisy, False),
    ],
    ids=["still scene", "moving scene", "numbered photographs", "not numbered"],
)
def test_only_the_numbered_frames_of_one_scene_are_continuous(tmp_path, names, make, continuous):
    for index in range(5):
        save(tmp_path / names.format(97 + index), make(index))
    assert open_source(tmp_path).continuous == continuous


def test_a_folder_of_numbered_frames_is_steadied(tmp_path):
    for index in range(20):
        save(tmp_path / f"{index}.png", noisy(index))

    def flicker(steady):
        lines = np.array([frame.edges.thin > 0 for frame in stream(tmp_path, detect, steady=steady)])
        return (lines[11:] != lines[10:-1]).sum()

    with EdgeDetector("sobel") as detect:
        assert flicker(steady=True) < flicker(steady=False) / 3


def test_a_program_may_refill_one_buffer():
    def camera():
        buffer = card(0)
        for index in range(5):
            buffer[:] = card(index)
            yield buffer

    assert [number(frame) for frame in take(camera(), capture=Capture(loop=-1))[1]] == [0, 1, 2, 3, 4]


def test_supplied_frames_may_be_grey_pil_images_or_cuda_arrays():
    on_device = SimpleNamespace(__cuda_array_interface__={"shape": (64, 96, 3), "typestr": "|u1"})
    frames = take([card(1)[..., 0], Image.fromarray(card(2)), on_device], capture=Capture(rate=10))[1]
    assert [number(frame) for frame in frames[:2]] == [1, 2]
    assert frames[2].rgb is on_device
    assert frames[2].time_s == Fraction(2, 10)


@pytest.mark.parametrize(("source", "cause"), [(card(0), "one picture"), (1.5, "not float"), ([None], "NoneType")])
def test_what_is_not_an_iterable_of_frames_is_refused(source, cause):
    with pytest.raises(DrypointError, match=cause):
        take(source)
