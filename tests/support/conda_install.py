# /// script
# dependencies = ["py-rattler>=0.30,<0.31"]
# ///
"""Install conda-forge packages into the current folder."""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def install(packages, downloads):
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, Path.cwd(), cache_dir=downloads, show_progress=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as downloads:
        asyncio.run(install(sys.argv[1:], Path(downloads)))
