"""The file that an image is made from: a local one, or one that is downloaded into a cache."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import importlib
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from moorage.frontends.terraform import values
from moorage.frontends.terraform.values import State
from moorage.support.errors import UserError

if TYPE_CHECKING:
    from moorage.engine.direct import Operation

# The module that unpacks a file, by the bytes that it begins with.
_PACKERS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma", b"\x28\xb5\x2f\xfd": "zstandard"}


async def path(cloud: Operation, image: State) -> Path:
    """Returns the file, and downloads it first if the cache lacks it."""
    try:
        file = (
            Path(image["local_file_path"]).expanduser()
            if image["local_file_path"]
            else await _cached(cloud, image)
        )
        file.open("rb").close()
    except OSError as error:
        raise UserError(
            f"Cannot use {error.filename or 'the file of the image'}: {error.strerror}."
        ) from None
    return file


async def checksum(file: Path) -> str:
    """Returns the digest that Glance shows as `checksum`."""

    def compute() -> str:
        with file.open("rb") as data:
            return hashlib.file_digest(data, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()

    return await asyncio.to_thread(compute)


async def _cached(cloud: Operation, image: State) -> Path:
    """Returns the download. It has the name that upstream gives it, and gets that only when it is whole."""
    url, unpack = image["image_source_url"], bool(image["decompress"])
    name = hashlib.md5(f"{url}{values.json_text(unpack)}".encode(), usedforsecurity=False).hexdigest()
    file = Path(image["image_cache_path"]).expanduser() / f"{name}.img"
    if file.exists() and file.stat().st_size:
        return file
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, "download")
        with draft.open("wb") as target:
            await cloud.download(url, _authorization(image), target)
        (await asyncio.to_thread(_unpacked, draft) if unpack else draft).replace(file)
    return file


def _authorization(image: State) -> dict[str, str]:
    user, password = image["image_source_username"], image["image_source_password"]
    return (
        {"Authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}
        if user and password
        else {}
    )


def _unpacked(file: Path) -> Path:
    with file.open("rb") as data:
        start = data.read(8)
    packer = next((name for magic, name in _PACKERS.items() if start.startswith(magic)), None)
    if packer is None:
        raise UserError(
            "decompress is set, but the download is not in the format of gzip, bzip2, xz or zstd."
        )
    result = file.with_name("unpacked")
    with importlib.import_module(packer).open(file, "rb") as source, result.open("wb") as target:
        try:
            shutil.copyfileobj(source, target)
        except Exception as error:  # each module has errors of its own
            raise UserError(f"Cannot decompress the download: {error}.") from None
    return result
