import itertools
import logging
import random
import threading
import tracemalloc
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from clips import card
from drypoint import Capture
from drypoint.media.frames import Wants
from drypoint.media.sources.clock import Clock
from drypoint.media.sources.opening import open_source
from drypoint.media.sources.reading import read
from senders import number, segment, take

TENTH = Fraction(1, 10)


def placed(stamps, waits=None, spliced=False):
    """Stamps and times are in tenths of a second, from a source that declares ten frames a second."""
    clock = Clock(Fraction(10), spliced=spliced)
    waits = waits or [None] * len(stamps)
    return [clock.place(stamp * TENTH, wait) / TENTH for stamp, wait in zip(stamps, waits, strict=True)]


@pytest.mark.parametrize("jump", [-36000, -40, -3, -1, 8, 40, 36000])
@pytest.mark.parametrize("live", [False, True], ids=["file", "live"])
def test_a_jump_of_any_size_is_closed(jump, live):
    stamps = [index + (jump if index >= 20 else 0) for index in range(40)]
    assert placed(stamps, [0.1] * 40 if live else None, spliced=True) == list(range(40))


def test_a_pause_that_really_happened_is_kept():
    assert placed([0, 1, 2, 32, 33], [0.1, 0.1, 0.1, 3.0, 0.1]) == [0, 1, 2, 32, 33]
    screen_recording = [*range(20), 900, 901]
    assert placed(screen_recording) == screen_recording
    uneven = [0, 1, 6, 7, 20, 21, 22, 25, 26, 60, 61, 80]
    assert placed(uneven, spliced=True) == uneven


def test_an_hour_between_two_frames_is_closed_in_any_container():
    assert placed([0, 1, 2, 36003, 36004]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("pattern", [(0, 0, 2, 2), (2, 0, 1, 3), (0, 3, 1, 2)], ids=str)
def test_repeated_or_shuffled_stamps_add_no_length(pattern):
    times = placed([4 * group + stamp for group in range(50) for stamp in pattern])
    assert times[-1] == pytest.approx(199, abs=3)


def test_time_always_runs_forward():
    chance = random.Random(0)
    for _ in range(100):
        stamps = list(itertools.accumulate(chance.choices([1, 1, 1, 1, 0, 2, -2, 30, -30, 10**5, -(10**5)], k=40)))
        waits = chance.choice([None, [chance.expovariate(10) for _ in stamps]])
        times = placed(stamps, waits, spliced=chance.random() < 0.5)
        assert times[0] >= 0
        assert min(np.diff(times)) > 0


@pytest.mark.parametrize("second_start_s", [0, 100, 102, 105, 130, 3700])
def test_joined_recordings_keep_their_length_and_their_sound(tmp_path, second_start_s):
    path = tmp_path / "joined.ts"
    path.write_bytes(segment(0, 30, 100, sound=True) + segment(30, 30, second_start_s, sound=True))
    frames = take(path, wants=Wants(sound=True))[1]
    sounds = [sound for frame in frames for sound in frame.sounds]
    beeps = [float(sound.time_s) for sound in sounds if np.abs(sound.samples.to_ndarray()).max() > 10000]
    assert [number(frame) for frame in frames] == [index % 50 for index in range(60)]
    assert frames[-1].time_s - frames[0].time_s == pytest.approx(5.9, abs=0.01)
    assert beeps[0] == pytest.approx(frames[5].time_s, abs=0.05)
    assert next(time_s for time_s in beeps if time_s > 2) == pytest.approx(frames[35].time_s, abs=0.05)
    assert sounds[-1].time_s > 5.5


def write_slides(path, slides_s, sound_s, tracks=1):
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", rate=25)
        video.width, video.height = 96, 64
        audios = [container.add_stream("pcm_s16le", rate=8000, layout="mono") for _ in range(tracks)]
        for audio, language in zip(audios, ["eng", "fra"], strict=False):
            audio.metadata["language"] = language
        for index, seconds in enumerate(slides_s):
            frame = av.VideoFrame.from_ndarray(card(index), "rgb24")
            frame.pts = 25 * seconds
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        for start, audio in itertools.product(range(0, 8000 * sound_s, 1600), audios):
            piece = av.AudioFrame.from_ndarray(np.ones((1, 1600), np.int16), "s16", "mono")
            piece.sample_rate, piece.pts = 8000, start
            container.mux(audio.encode(piece))
    return path


@pytest.mark.parametrize("slides_s", [[0], [0, 45, 700]], ids=["one picture", "slides"])
def test_long_sound_comes_whole_in_short_pieces_and_flat_memory(tmp_path, slides_s):
    path, heard_s, longest_s, shown = write_slides(tmp_path / "talk.mkv", slides_s, 1200), 0, 0, {}
    tracemalloc.start()
    with closing(open_source(path, wants=Wants(sound=True))) as source:
        for frame in read(source, Capture(), threading.Event()):
            shown.setdefault(number(frame), frame.time_s)
            length_s = Fraction(sum(sound.samples.samples for sound in frame.sounds), 8000)
            heard_s, longest_s = heard_s + length_s, max(longest_s, length_s)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(shown.values()) == slides_s
    assert heard_s == 1200
    assert longest_s < 11
    assert peak < 400_000
    assert len(take(path)[1]) == len(slides_s)  # With no sound to carry, nothing is repeated.


def test_a_sound_track_that_is_left_out_is_named(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("drypoint"), "propagate", True)
    take(write_slides(tmp_path / "two.mkv", [0, 1], 2, tracks=2), wants=Wants(sound=True))
    assert "Left out: track 2 (fra)" in caplog.text
