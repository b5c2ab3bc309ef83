"""The shipped `fast` through the whole device pipeline, against itself on the CPU."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")]


@pytest.fixture
def rgb():
    for module in ("cv2", "PIL", "safetensors", "timm"):
        pytest.importorskip(module)
    from drypoint.video.demo import demo_frame

    return demo_frame(0, (481, 321))


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-3), ("fp16", 5e-2)])
@pytest.mark.parametrize("options", [{}, {"detail": 1.0}, {"sample": True, "seed": 3}])
def test_gpu_and_cpu_agree_frame_after_frame(rgb, precision, tolerance, options):
    from drypoint import EdgeDetector
    from drypoint.backends.base import Settings
    from drypoint_train.backend import TorchCpu
    from drypoint_train.weights import load_model

    with EdgeDetector(backend="torch", precision=precision, **options) as detect:
        network, info = load_model(detect.model.weights)
        reference = TorchCpu(network.requires_grad_(False), info, Settings(**options))
        for number, frame in enumerate([rgb, rgb[::-1].copy(), rgb]):
            expected, edges = reference.run(frame, number, explain=True), detect(frame, explain=True)
            np.testing.assert_allclose(edges.probability, expected["probability"][0], atol=tolerance)
            np.testing.assert_allclose(edges.explanation.firing, expected["firing"], atol=tolerance)
        assert detect.device != "cpu" and edges.thin.sum() > 500


def test_a_tensor_goes_in_and_the_maps_stay_on_the_gpu(rgb):
    from drypoint import EdgeDetector

    with EdgeDetector(backend="torch") as detect:
        planar = torch.from_numpy(rgb).cuda().permute(2, 0, 1).contiguous()
        edges = detect(planar.permute(1, 2, 0), on_device=True)
        np.testing.assert_allclose(
            torch.as_tensor(edges.probability, device="cuda").cpu(), detect(rgb).probability, atol=1e-3
        )
