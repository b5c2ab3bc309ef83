"""The guide's commands are run by .ci/stand-in. This holds its one file that Drypoint reads."""

import re
from pathlib import Path

from drypoint.cli.site_file import SiteFile

GUIDE = Path(__file__).parents[2] / "docs/jetson.md"


def test_the_guides_site_file_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setenv("GATE_PASSWORD", "secret")
    (text,) = re.findall(r"```toml\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    (path := tmp_path / "site.toml").write_text(text)
    site = SiteFile(path)
    assert [camera.saved_input is not None for camera in site.cameras()] == [False, True]
    assert site.page().serve == 8080
