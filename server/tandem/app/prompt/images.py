"""Images that the user attaches to a prompt."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from tandem.errors import ConfigError
from tandem.workspace.disk.files import read_state
from tandem_tools.contract import Image
from tandem_tools.images import prepare_image

MOST_IMAGES = 20


async def load_images(sources: Sequence[Path | bytes]) -> list[Image]:
    """For `RunRequest.images`. The user chose the files, so the model's read rules do not apply."""
    if len(sources) > MOST_IMAGES:
        raise ConfigError(f"A prompt may have {MOST_IMAGES} images at most.")
    return [await asyncio.to_thread(_load, each, number) for number, each in enumerate(sources, 1)]


def _load(source: Path | bytes, number: int) -> Image:
    name = f"The image {source}" if isinstance(source, Path) else f"Image {number}"
    try:
        return prepare_image(_read(source) if isinstance(source, Path) else source)[0]
    except OSError as error:
        raise ConfigError(f"{name} cannot be read: {error.strerror or error}.") from error
    except ValueError as error:
        raise ConfigError(f"{name} {error}.") from error


def _read(path: Path) -> bytes:
    if (state := read_state(path.resolve())) is None:
        raise ConfigError(f"There is no image file {path}.")
    return state.data
