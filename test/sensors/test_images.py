"""Query photos as phones and browsers make them."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from sensors import rig

from egomem_ros.sensors.errors import PhotoError
from egomem_ros.sensors.images import decode_image, encode_jpeg, read_photo, resize

RGB = rig.view(0)[0]
ORIENTATION = 0x0112


def saved(pixels, format_, **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, format_, **options)
    return file.getvalue()


def assert_shows(rgb, expected=RGB):
    assert rgb.shape == expected.shape and rgb.dtype == np.uint8 and np.abs(rgb.astype(int) - expected).mean() < 4


@pytest.mark.parametrize("format_", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, 1), (3, 2), (8, 3)])
def test_formats_and_exif_rotation(format_, orientation, turns):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    assert_shows(read_photo(saved(np.rot90(RGB, turns), format_, exif=exif.tobytes())))


def test_what_is_transparent_becomes_white():
    ball = rig.ball_masks(RGB)[0]
    cut_out = np.dstack([RGB, ball * np.uint8(255)])
    assert_shows(read_photo(saved(cut_out, "PNG")), np.where(ball[..., None], RGB, 255))


@pytest.mark.parametrize("grey", [RGB[..., 1], RGB[..., 1] * np.uint16(257)], ids=["8 bits", "16 bits"])
def test_grey(grey):
    assert_shows(read_photo(saved(grey, "PNG")), RGB[..., [1, 1, 1]])


@pytest.mark.parametrize(("mode", "format_"), [("CMYK", "JPEG"), ("P", "PNG")])
def test_other_colour_modes(mode, format_):
    assert_shows(read_photo(saved(Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE), format_)))


def test_48_megapixels():
    photo = read_photo(encode_jpeg(resize(RGB, (8000, 6000))))
    assert photo.shape == (1200, 1600, 3)
    assert_shows(resize(photo, (256, 192)))


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"%PDF-1.7", "not an image"),
        (saved(RGB, "JPEG")[:2000], "damaged"),
        (png_header(13_000, 13_000), "150 megapixels"),
        (png_header(60_000, 60_000), "150 megapixels"),
    ],
    ids=["empty", "a document", "cut short", "large", "huge"],
)
def test_refusals(data, message):
    with pytest.raises(PhotoError, match=message):
        read_photo(data)


def test_our_own_jpegs():
    assert_shows(decode_image(encode_jpeg(RGB, 90)))
