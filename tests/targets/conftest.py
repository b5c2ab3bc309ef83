import pytest

from drypoint_kernels.cuda import driver


@pytest.fixture
def plug_in(monkeypatch):
    """Makes the driver describe a GPU. Nothing can run on it."""

    def plug_in(architecture=89, cuda="13.0", multiprocessors=8):
        monkeypatch.setattr(
            driver, "gpu", lambda: driver.Gpu("Test GPU", architecture, multiprocessors, cuda, None, 8 << 30)
        )

    return plug_in
