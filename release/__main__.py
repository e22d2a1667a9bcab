"""python -m release FOLDER IMAGE_ARCHIVE"""

import hashlib
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from release import chart, provider


def main(folder: Path, image: Path) -> None:
    """Writes the wheel, the chart and the provider's repository, and the checksums of those and of the image."""
    version = metadata.version("moorage")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, check=True)
    wheel = folder / f"moorage-{version}-py3-none-any.whl"
    files = [wheel, image, chart.package(folder, version), *provider.write(folder, version)]
    (folder / "SHA256SUMS").write_text(
        "".join(f"{_sha256(each)}  {os.path.relpath(each, folder)}\n" for each in files)
    )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


main(*map(Path, sys.argv[1:]))
