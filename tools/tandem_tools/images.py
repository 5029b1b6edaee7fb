"""Brings an image into a format and size that every provider takes."""

import io

from .contract import Image

MAX_FILE_BYTES = 20_000_000
MAX_PIXELS = 50_000_000
SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".gif", ".webp"})
_SENT_BYTES = 3_750_000
"""As base64 this is 5 MB, the lowest of the providers' limits."""
_SENT_SIDE = 2_000
"""Anthropic's limit, in pixels, once a request has more than 20 images."""

_MEDIA_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}


def prepare_image(data: bytes) -> tuple[Image, str]:
    """The image to send, and its size in words. Blocks, so it belongs in a thread.

    Raises `ValueError` with a reason that reads well after the image's name. The whole image is
    decoded, since one that a provider refuses would fail every later request of its chat.
    """
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"has {len(data):,} bytes, and an image may have {MAX_FILE_BYTES:,}")
    import PIL.Image
    from PIL.ImageOps import exif_transpose

    try:
        picture = PIL.Image.open(io.BytesIO(data), formats=list(_MEDIA_TYPES))
        if picture.width * picture.height > MAX_PIXELS:
            raise PIL.Image.DecompressionBombError
        picture.load()
    except PIL.Image.DecompressionBombError:
        raise ValueError(f"has more than {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError):
        raise ValueError("is damaged, or is no PNG, JPEG, GIF or WebP image") from None

    size, kind = f"{picture.width}x{picture.height}", _MEDIA_TYPES.get(picture.format or "")
    fits = len(data) <= _SENT_BYTES and max(picture.size) <= _SENT_SIDE
    if kind and fits and not getattr(picture, "is_animated", False):
        return Image(kind, data), size

    smaller = exif_transpose(picture).convert("RGBA")
    smaller.thumbnail((_SENT_SIDE, _SENT_SIDE))
    file, kind = io.BytesIO(), "image/png"
    smaller.save(file, "PNG")
    if file.tell() > _SENT_BYTES:
        file, kind = io.BytesIO(), "image/jpeg"
        smaller.convert("RGB").save(file, "JPEG", quality=85)
    size += f", shown as a {smaller.width}x{smaller.height} still"
    return Image(kind, file.getvalue()), size
