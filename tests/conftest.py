import os
from pathlib import Path

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:
    # Each worker has about one core, which PyTorch's idle threads would spend in spinning.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["DRYPOINT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("DRYPOINT_TEST_DATA"):
        pytest.skip("set DRYPOINT_TEST_DATA to a folder with data/BSDS500, data/bsds-bench-sample and media")
    return Path(os.environ["DRYPOINT_TEST_DATA"]).resolve()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder, and returns what it printed. `fails` expects an error."""
    from drypoint.cli import run

    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)

    def call(*arguments, fails=False):
        status = run(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert bool(status) == fails, printed.err
        return printed.err if fails else printed.out + printed.err

    return call
