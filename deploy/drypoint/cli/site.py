"""drypoint run"""

import os
from pathlib import Path

from ..support.files import is_channel


def run(site: Path, /) -> None:
    """Run any number of cameras in one process, with one page.

    Args:
        site: A TOML file with a [cameras.NAME] table for each camera. Its keys are source, outputs and the options
            of stream, and those at the top are defaults. Relative paths start at its folder.
    """
    from ..streaming.site import Site
    from .site_file import SiteFile
    from .watching import watch

    settings, before, path = SiteFile(site), os.getcwd(), site.absolute()
    if path.is_file() and not is_channel(path):
        os.chdir(path.parent)
    try:
        with settings.naming_keys():
            running = Site(settings.cameras(), settings.page(), patient=True, report=settings.report(), inputs=[path])
        with running:
            watch(running, named=True)
    finally:
        os.chdir(before)
