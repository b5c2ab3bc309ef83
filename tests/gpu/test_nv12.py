"""NV12 through the device pipeline, against the host's."""

from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("cv2")
pytest.importorskip("PIL")
pytest.importorskip("drypoint_kernels.cuda.driver")
from drypoint import Look, Nv12
from drypoint.drawing.looks import VIEWS
from drypoint_kernels.cuda.memory import DeviceArray
from drypoint_kernels.ops.resize import Region, cut
from stand_ins import DeviceTerrain, HostTerrain, detector_on, points_of

pytestmark = pytest.mark.gpu
LOOKS = [
    *map(Look, VIEWS),
    Look(colour="uncertainty", opacity=0.7, line_width=2.5),
    Look("thin", "red"),
    Look(background="white", line_width=9),
    Look(background="transparent", opacity=0.5),
]


def picture(width, height, *colours):
    random = np.random.default_rng(0)
    y = random.integers(0, 256, (height, width), np.uint8)
    return Nv12(y, random.integers(64, 192, (height // 2, width // 2, 2), np.uint8), *colours)


def both(monkeypatch, **options):
    return [detector_on(kind(), monkeypatch, **options) for kind in (DeviceTerrain, HostTerrain)]


@pytest.mark.parametrize("colours", [("bt601", False), ("bt709", False), ("bt601", True)])
@pytest.mark.parametrize("size", [(2, 2), (18, 30), (128, 96), (202, 98), (4, 400)])
def test_the_network_gets_the_hosts_rgb(monkeypatch, size, colours):
    backend, nv12 = DeviceTerrain((64, 48)), picture(*size, *colours)
    detect = detector_on(backend, monkeypatch)
    detect(nv12)
    expected = cut(nv12.rgb(size=detect.arrange(size).scaled), Region(0, 0, 64, 48))
    np.testing.assert_allclose(backend.networks[0]().image.numpy()[0].astype(int), expected, atol=3)


@pytest.mark.parametrize("look", LOOKS, ids=str)
@pytest.mark.parametrize(("size", "region"), [(None, None), ("60x60", (7, 5, 120, 71))])
def test_every_look_is_drawn_as_on_the_host(monkeypatch, look, size, region):
    nv12 = picture(130, 80, "bt709")
    device, host = (one.session(region=region).draw(nv12, look) for one in both(monkeypatch, size=size))
    assert type(device) is type(host)
    if isinstance(host, Nv12):
        device, host = device.packed(), host.packed()
    assert np.ptp(host) > 100
    np.testing.assert_allclose(device.astype(int), host, atol=4)


def test_an_overlay_of_nv12_can_be_had_in_rgb(monkeypatch):
    nv12 = picture(130, 80)
    device, host = (one.session().start(nv12, Look(), rgb=True).result().picture for one in both(monkeypatch))
    np.testing.assert_allclose(device.astype(int), host, atol=3)


def test_planes_with_a_row_pitch_are_read_in_place_on_the_device_and_drawn_there(monkeypatch):
    detect, nv12 = detector_on(DeviceTerrain(), monkeypatch, size="40x40"), picture(66, 48)
    stored = DeviceArray.from_numpy(np.pad(nv12.packed(), ((0, 0), (0, 30)), constant_values=255))

    def plane(row, shape, strides):
        interface = {"shape": shape, "strides": strides, "data": (stored.address + 96 * row, True)}
        return SimpleNamespace(__cuda_array_interface__=stored.__cuda_array_interface__ | interface)

    on_device = Nv12(plane(0, (48, 66), (96, 1)), plane(48, (24, 33, 2), (96, 2, 1)))
    kept = detect.session().start(on_device, Look(), on_device=True).result()
    expected = detect.session().start(nv12, Look()).result()
    np.testing.assert_array_equal(kept.picture.y.numpy(), expected.picture.y)
    np.testing.assert_array_equal(kept.picture.uv.numpy(), expected.picture.uv)
    assert points_of(kept.edges) == points_of(expected.edges)
    np.testing.assert_array_equal(on_device.rgb(), nv12.rgb())
