"""Image files in memory: users' photos, and our own JPEGs and PNGs."""

import io
import warnings

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from egomem_ros.geometry import Array
from egomem_ros.sensors.errors import PhotoError

MAX_IMAGE_PIXELS = 64_000_000  # of a camera's image
MAX_PHOTO_BYTES = 128 * 2**20
MAX_PHOTO_PIXELS = 150_000_000
PHOTO_SIDE = 1600
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM")


def read_photo(data: bytes, long_side: int = PHOTO_SIDE) -> Array:
    """Returns a photo as upright RGB of at most `long_side` pixels. What is transparent becomes white."""
    if not data:
        raise PhotoError("the image is empty")
    if len(data) > MAX_PHOTO_BYTES:
        raise PhotoError(f"the image has more than {MAX_PHOTO_BYTES >> 20} MB, which is the limit")
    try:
        photo = _open(data)
        photo.draft(None, fitted(photo.size, long_side))
        photo = _eight_bit(photo)
        photo.thumbnail((long_side, long_side), Image.Resampling.BICUBIC, reducing_gap=1.0)
        photo = ImageOps.exif_transpose(photo)
    except UnidentifiedImageError:
        raise PhotoError(f"this is not an image in one of the formats {', '.join(_FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise PhotoError(f"the image is damaged: {' '.join(str(error).split())}") from None
    if photo.mode == "RGBA":
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo)
    return np.array(photo.convert("RGB"))


def _open(data: bytes) -> Image.Image:
    if data[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    too_large = PhotoError(f"the image has more than {MAX_PHOTO_PIXELS // 10**6} megapixels, which is the limit")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            photo = Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    except Image.DecompressionBombError:
        raise too_large from None
    if photo.width * photo.height > MAX_PHOTO_PIXELS:
        raise too_large
    return photo


def _eight_bit(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I"):  # Pillow would clip 16-bit grey rather than scale it
        grey = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
        grey.info = photo.info
        return grey
    mode = "RGBA" if "A" in photo.getbands() or "transparency" in photo.info else "RGB"
    return photo if photo.mode == mode else photo.convert(mode)


def encode_jpeg(rgb: Array, quality: int = 85) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode_image(data: bytes) -> Array:
    """Returns one of our own JPEGs or PNGs as RGB."""
    bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    if bgr is None:
        raise PhotoError("the image cannot be decoded")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def fitted(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    """Returns a width and height, scaled down if either exceeds `long_side`."""
    shrink = min(1.0, long_side / max(size))
    return max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))


def resize(image: Array, size: tuple[int, int]) -> Array:
    """Scales without aliasing. OpenCV's area filter is quick only for halving, so the last step is linear."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
