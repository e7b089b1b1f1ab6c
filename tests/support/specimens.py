"""Image files as plants really have them: sound ones in every form, and damaged ones."""

import io
import os
import struct
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from support.toy import SPOT, good_image


@dataclass(frozen=True)
class Specimen:
    name: str
    data: bytes
    shows: np.ndarray | None = None  # the picture that it must be taken for
    refusal: str = ""  # or else words of the reason why it is not


def picture(seed):
    """A toy frame whose spot fails it for an odd seed, and is too faint to for an even one."""
    image, (x, y, width, height) = good_image(seed), SPOT
    image[y : y + height, x : x + width] += 160 if seed % 2 else 40
    return image


def saved(pixels, file_format, mode=None, **options):
    file, image = io.BytesIO(), PIL.Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(file, file_format, **options)
    return file.getvalue()


def exif(orientation):
    tags = PIL.Image.Exif()
    tags[0x0112] = orientation
    return tags


def sideways(pixels, file_format, **options):
    """As a camera that lies on its side saves it."""
    return saved(np.rot90(pixels), file_format, exif=exif(6), **options)


def deep(pixels, suffix=".png"):
    """16 bits, in any number of channels."""
    return cv2.imencode(suffix, pixels.astype(np.uint16))[1].tobytes()


def from_sensor(pixels, bits):
    """With noise in the bits that 8 do not hold."""
    step = 2 ** (bits - 8)
    noise = np.random.default_rng(bits).integers(step, size=pixels.shape)
    return (pixels.astype(np.uint16) * step + noise).astype(np.uint16)


def stamped(pixels):
    """As a camera that writes its clock into the first pixels."""
    pixels[0, :4] = 65535, 40001, 0, 23456
    return pixels


def tiff(width, height, body, tags):
    """Its tags come first, as a camera's do. They are those of one grey strip, unless given."""
    tags = {256: width, 257: height, 258: 8, 259: 1, 262: 1, 273: 512, 279: len(body)} | tags
    given = sorted(tag for tag in tags if tags[tag] is not None)
    entries = [struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in given]
    return (b"II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + b"".join(entries)).ljust(
        512, b"\0"
    ) + body


def with_second_page(pixels, *, thumbnail):
    second = PIL.Image.fromarray(pixels[::4, ::4])
    second.encoderinfo = {"tiffinfo": {254: int(thumbnail)}}
    return saved(pixels, "TIFF", save_all=True, append_images=[second])


def _shuffled_palette(pixels):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    file, image = io.BytesIO(), PIL.Image.fromarray(np.argsort(order).astype(np.uint8)[pixels])
    image.putpalette(order.repeat(3).tobytes())
    image.save(file, "PNG", transparency=int(image.getpixel((0, 0))))
    return file.getvalue()


def _shown(jpeg):
    return np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(jpeg))).convert("L"))


def _overwritten(data):
    """A block in its middle is lost, as on a failing disk."""
    middle = len(data) // 2
    return data[:middle] + bytes(512) + data[middle + 512 :]


_LOSSLESS = {
    "plain.png": lambda x: saved(x, "PNG"),
    "瓶口 一号.bmp": lambda x: saved(x, "BMP"),
    "pi\u00e8ce.TIF": lambda x: saved(x, "TIFF"),
    "pie\u0300ce from a Mac.webp": lambda x: saved(x, "WEBP", lossless=True),
    os.fsdecode("良品 in GBK.png".encode("gbk")): lambda x: saved(x, "PNG", "RGB"),
    "really a PNG.jpg": lambda x: saved(x, "PNG", "RGBA"),
    "no suffix": lambda x: saved(x, "PNG", "LA"),
    "32 bits.bmp": lambda x: saved(x, "BMP", "RGBA"),
    "palette with tRNS.png": _shuffled_palette,
    "grey with tRNS.png": lambda x: saved(x, "PNG", transparency=int(x[0, 0])),
    "palette.tif": lambda x: saved(x, "TIFF", "P", compression="tiff_lzw"),
    "deflated.tif": lambda x: saved(x, "TIFF", "RGBA", compression="tiff_adobe_deflate"),
    "camera's tags.tif": lambda x: tiff(*x.shape[::-1], x.tobytes(), {65001: 7}),
    "white is zero.tif": lambda x: tiff(*x.shape[::-1], (~x).tobytes(), {262: 0}),
    "one tile, upside down.tif": lambda x: tiff(
        *x.shape[::-1],
        np.pad(x[::-1, ::-1], 32)[32:, 32:].tobytes(),
        {274: 3, 322: x.shape[1] + 32, 323: x.shape[0] + 32, 324: 512, 273: None, 279: None},
    ),
    "thumbnail.tif": lambda x: with_second_page(x, thumbnail=True),
    "sideways.png": lambda x: sideways(x, "PNG"),
    "sideways.tif": lambda x: sideways(x, "TIFF", compression="tiff_lzw"),
    "sideways.webp": lambda x: sideways(x, "WEBP", lossless=True),
    "times 257.png": lambda x: deep(x * np.uint16(257)),
    "times 256.tif": lambda x: deep(np.dstack([x * np.uint16(256)] * 3), ".tif"),
    "big-endian.tif": lambda x: saved((x * np.uint16(256)).astype(">u2"), "TIFF"),
}
_JPEGS = {
    "SIDEWAYS.JPG": lambda x: sideways(x, "JPEG"),
    "progressive.jpeg": lambda x: saved(x, "JPEG", "RGB", progressive=True),
    "for print.jpg": lambda x: saved(x, "JPEG", "CMYK"),
    "padded after its end.jpg": lambda x: saved(x, "JPEG") + bytes(4096),
    "padded before its end.jpg": lambda x: saved(x, "JPEG")[:-2] + bytes(64) + b"\xff\xd9",
}


def specimens(bits=None):
    """Each as it must fare with a toy recipe that declares these bits: 12, or none."""
    sound = [
        (name, write(picture(n)), picture(n)) for n, (name, write) in enumerate(_LOSSLESS.items())
    ]
    for seed, (name, write) in enumerate(_JPEGS.items(), len(sound)):
        sound.append((name, data := write(picture(seed)), _shown(data)))
    dark = picture(40) // 3
    sound.append(("dark, times 257.png", deep(dark * np.uint16(257)), dark))
    return [*(Specimen(*each) for each in sound), *_from_sensors(bits), *_damaged(picture(0))]


def _from_sensors(bits):
    twelve, sixteen, clocked = picture(41), picture(43), picture(45)
    with_clock = deep(stamped(from_sensor(clocked, 12)))
    clocked[0, :4] = 255, 255, 0, 255
    for name, data, shows, declared in [
        ("12 bits.png", deep(from_sensor(twelve, 12)), twelve, 12),
        ("12 bits and a clock.png", with_clock, clocked, 12),
        ("16 bits.tif", deep(from_sensor(sixteen, 16), ".tif"), sixteen, None),
    ]:
        yield (
            Specimen(name, data, shows)
            if bits == declared
            else Specimen(name, data, None, "--bits")
        )


def _damaged(image):
    jpeg, layered = saved(image, "JPEG"), saved(image, "JPEG", progressive=True)
    cut = {f"cut.{kind}": saved(image, kind)[:2000] for kind in ("png", "bmp", "tiff", "webp")}
    lzw = saved(image, "TIFF", compression="tiff_lzw")
    files = {
        "truncated or corrupt": cut
        | {
            "cut.jpg": jpeg[:-300],
            "cut and closed.jpg": jpeg[:-300] + b"\xff\xd9",
            "cut to zeros.jpg": jpeg[:-300] + bytes(3000) + b"\xff\xd9",
            "cut between scans.jpg": layered[: layered.rindex(b"\xff\xda")] + b"\xff\xd9",
            "overwritten.png": _overwritten(saved(image, "PNG")),
            "overwritten.tif": _overwritten(lzw),
        },
        "is empty": {"empty.png": b""},
        "not a whole JPEG, PNG": {
            "phone.heic": b"\0\0\0\x18ftypheic",
            "a.gif": saved(image, "GIF"),
        },
        "several pictures": {"pages.tif": with_second_page(image, thumbnail=False)},
        "floating-point": {"heights.tif": saved(image.astype(np.float32), "TIFF")},
        "0 as black": {"negative.tif": tiff(128, 96, bytes(2 * 128 * 96), {258: 16, 262: 0})},
        "size is 96x128, but the recipe learnt 128x96": {"turned.png": saved(image.T, "PNG")},
        "color, but the recipe learnt mono": {
            "colour.png": saved(np.dstack([image, image, image // 2]), "PNG")
        },
        "blank": {"lamp off.png": saved(image * 0, "PNG")},
    }
    for words, own in files.items():
        yield from (Specimen(name, data, None, words) for name, data in own.items())
