"""Files that are fetched once, into the cache."""

from collections.abc import Callable
from pathlib import Path

import pooch

from exemplars.errors import InputError
from exemplars.paths import cache_dir


def kept_at(url: str) -> Path:
    """Where the file is, once it has been downloaded."""
    return cache_dir() / "downloads" / url.rpartition("/")[2]


def download(url: str, checksum: str | None, unpack: Callable[..., object]) -> Path:
    """The folder of downloads, with this file in it. `unpack` is a processor of pooch's, and may refuse the file."""
    path = kept_at(url)
    try:
        pooch.retrieve(url, known_hash=checksum, fname=path.name, path=path.parent, processor=unpack, progressbar=True)
    except (OSError, ValueError) as error:
        path.unlink(missing_ok=True)  # so that an error page is not kept in its place
        raise InputError(
            f"The download of {url} failed, or has the wrong checksum ({error}). "
            "Download and unpack the data yourself, and pass its folder as `data_path`."
        ) from error
    return path.parent
