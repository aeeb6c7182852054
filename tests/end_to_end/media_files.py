"""Pictures and sounds in every format that weir reads, as Pillow and libsndfile write them."""

import base64
import io
import struct
import zlib

import numpy as np
import soundfile
from PIL import Image, ImageOps

ORIENTATION = 0x0112


def picture(width=131, height=77, seed=0, mode="RGB"):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 11, len(mode)), np.uint8)
    return Image.frombytes(mode, (11, 9), coarse.tobytes()).resize((width, height), Image.Resampling.BILINEAR)


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def plain(colour):
    return saved(Image.new("RGB", (64, 64), colour))


def turned(orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif


def png_of(width, height, rows, depth=8, colour=2, interlaced=0):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 1)) + chunk(b"IEND", b"")


def interlaced_png(pixels):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = [row for top, left, down, across in passes for row in pixels[top::down, left::across]]
    return png_of(pixels.shape[1], len(pixels), b"".join(b"\0" + row.tobytes() for row in rows), interlaced=1)


def pictures():
    colour, clear, others = picture(), picture(mode="RGBA"), {"save_all": True, "append_images": [picture(seed=1)]}
    deep = (np.asarray(colour, np.uint16) * 257).astype(">u2")
    return {
        "png": saved(colour),
        "png with alpha": saved(clear),
        "png in grey": saved(picture(mode="L")),
        "png in grey with alpha": saved(picture(mode="LA")),
        "png of one bit": saved(colour.convert("1")),
        "png with a palette": saved(colour.quantize(16), transparency=3),
        "png of 16 bits": png_of(*colour.size, b"".join(b"\0" + row.tobytes() for row in deep), depth=16),
        "png, interlaced": interlaced_png(np.asarray(colour)),
        "png, turned": saved(colour, exif=turned(6)),
        "jpeg": saved(colour, "JPEG"),
        "jpeg, progressive": saved(colour, "JPEG", progressive=True, subsampling=0),
        "jpeg in grey": saved(picture(mode="L"), "JPEG"),
        "jpeg in CMYK": saved(picture(mode="CMYK"), "JPEG"),
        **{f"jpeg, orientation {turn}": saved(colour, "JPEG", exif=turned(turn)) for turn in range(2, 9)},
        "webp": saved(colour, "WEBP"),
        "webp with alpha": saved(clear, "WEBP", lossless=True),
        "webp, turned": saved(colour, "WEBP", exif=turned(8)),
        "webp, animated": saved(colour, "WEBP", lossless=True, **others),
        "gif": saved(colour, "GIF", interlace=False),
        "gif, interlaced and clear": saved(colour.quantize(16), "GIF", transparency=3),
        "gif, animated": saved(colour, "GIF", **others),
    }


def as_pillow_reads(file):
    """Upright, and on white."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def tones(seconds, rate=16000, pitches=(300, 1100, 2900)):
    time = np.arange(round(seconds * rate)) / rate
    return sum(np.sin(2 * np.pi * pitch * time) for pitch in pitches) * np.sin(np.pi * time / seconds) ** 2 / 8


def recorded(samples, rate=16000, kind="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=kind)
    return file.getvalue()


def sounds(seconds):
    samples = np.round(tones(seconds) * 32768).astype(np.int16)
    kinds = {"wav": ("WAV",), "wav of 24 bits": ("WAV", "PCM_24"), "flac": ("FLAC",), "mp3": ("MP3",)}
    kinds |= {"vorbis": ("OGG", "VORBIS"), "opus": ("OGG", "OPUS")}
    return {name: recorded(samples, 16000, *kind) for name, kind in kinds.items()}


def encoded(file):
    return base64.b64encode(file).decode()


def data_url(file):
    """The type is wrong for most, as it often is."""
    return f"data:image/png;base64,{encoded(file)}"


def image_part(file, **fields):
    return {"type": "image_url", "image_url": {"url": file if isinstance(file, str) else data_url(file)} | fields}


def audio_part(file):
    return {"type": "input_audio", "input_audio": {"data": encoded(file), "format": "wav"}}
