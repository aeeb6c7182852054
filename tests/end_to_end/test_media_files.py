"""Files as people have them, and bad ones."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import numpy as np
import pytest
from PIL import Image

import media_files
from harness import Server
from media_files import audio_part, encoded, image_part, png_of, recorded, saved, tones
from media_models import Answer, question, servers, snapshots, text  # noqa: F401

# ruff: noqa: F811

PICTURES, SOUNDS = media_files.pictures(), media_files.sounds(1)


def refusal(server, *parts, status=400):
    return server.refusal("/v1/chat/completions", question(text("Hi"), *parts), status)["message"]


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_is_read_and_enlarged_as_by_pillow_to_the_bit(servers, name):
    image = media_files.as_pillow_reads(PICTURES[name])
    # The model's smallest size for it, which it leaves as it is.
    prepared = image.resize((224, 128) if image.width > image.height else (128, 224), Image.Resampling.BICUBIC)
    found, expected = (Answer(servers("qwen"), image_part(file)) for file in (PICTURES[name], saved(prepared)))
    assert found.scores == expected.scores


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_picture_is_shrunk_as_by_pillow_to_the_bit(servers, orientation):
    noise = Image.frombytes("RGB", (1999, 1001), np.random.default_rng(0).bytes(1999 * 1001 * 3))
    file = saved(noise, "JPEG", exif=media_files.turned(orientation))
    prepared = media_files.as_pillow_reads(file).resize((288, 128) if orientation == 1 else (128, 288))
    assert (
        Answer(servers("qwen"), image_part(file)).scores == Answer(servers("qwen"), image_part(saved(prepared))).scores
    )


@pytest.mark.unsanitized
def test_a_photo_of_200_megapixels_is_never_whole_in_memory(snapshots):
    file = saved(Image.new("L", (16320, 12240), 99), "JPEG") + bytes(40 << 20)
    with Server(snapshots["qwen"]) as server:
        before = server.peak_mebibytes()
        assert (
            Answer(server, image_part(file)).scores
            == Answer(server, image_part(saved(Image.new("L", (256, 192), 99)))).scores
        )
        assert server.peak_mebibytes() - before < 16320 * 12240 * 3 / 2**20 / 2


def test_sounds_of_any_format_rate_and_channels(servers):
    hear = lambda file: Answer(servers("gemma_unified"), audio_part(file), max_tokens=1)  # noqa: E731
    expected = hear(SOUNDS["wav"])
    for name, file in SOUNDS.items():
        if name.startswith(("wav", "flac")):
            assert hear(file).scores == expected.scores, name
        assert hear(file).tokens == expected.tokens, name

    # Without a filter, a tone of 11 kHz would come out as one of 5. The channels differ by another.
    expected = hear(recorded(tones(1), subtype="FLOAT"))
    for rate in (8000, 44100, 48000):
        middle, side = tones(1, rate) + tones(1, rate, [11000] if rate > 22000 else []), tones(1, rate, [700])
        found = hear(recorded(np.stack([middle + side, middle, middle - side], 1), rate, subtype="FLOAT"))
        np.testing.assert_allclose(found.scores, expected.scores, atol=0.01)
    assert np.abs(np.subtract(hear(recorded(tones(1) + tones(1, pitches=[5000]))).scores, expected.scores)).max() > 0.03


def test_vorbis_with_damaged_headers_is_refused_and_leaks_nothing(servers):
    """The leak would show under ASan."""
    file = SOUNDS["vorbis"]
    for damaged in (file[:200], file[:200] + bytes(8) + file[208:]):
        assert "headers are damaged" in refusal(servers("gemma_unified"), audio_part(damaged))


def test_a_long_sound_is_split_and_heard_to_its_end(servers):
    samples, server = tones(65), servers("gemma_e")
    answer = Answer(server, audio_part(recorded(samples)))
    assert answer.tokens - server.count([{"role": "user", "content": ""}]) - 3 * 2 in range(65 * 25 - 3, 65 * 25 + 4)
    samples[-8000:] = tones(0.5)
    assert Answer(server, audio_part(recorded(samples))).scores != answer.scores
    assert Answer(server, audio_part(recorded(samples[:5]))).scores


@pytest.mark.parametrize("name", [name for name in PICTURES if "animated" not in name])
def test_half_a_picture_is_refused(servers, name):
    file = PICTURES[name]
    message = refusal(servers("qwen"), image_part(file[: len(file) // 2]))
    assert message.startswith("messages[0].content[1]: ") and name[:3] in message.lower().replace("jpg", "jpe")


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (image_part(png_of(60000, 60000, b"")), "60000 x 60000 pixels"),
        (image_part(b"\0\0\0\x18ftypheic" + bytes(20)), "HEIC is not supported"),
        (image_part(b"\0\0\0\x18ftypisom" + bytes(20)), "video"),
        (audio_part(b"\0\0\0\x18ftypM4A " + bytes(20)), "M4A is not supported"),
        ({"type": "video_url", "video_url": {"url": "data:,"}}, "video is not supported"),
        (image_part(b"<svg/>"), "not JPEG, PNG, WebP or GIF"),
        (image_part(SOUNDS["wav"]), "the file is WAV"),
        (audio_part(PICTURES["png"]), "the file is PNG"),
        (audio_part(SOUNDS["wav"][:30]), "WAV"),
        (audio_part(SOUNDS["flac"][:2000]), "FLAC"),
        (audio_part(recorded(np.zeros(0))), "no "),
        (audio_part(recorded(np.full(99, np.nan), subtype="FLOAT")), "sample"),
        (audio_part(recorded(np.zeros(7300_000, np.int16), 1000, "FLAC")), "7200"),
        (audio_part(recorded(np.zeros(9), 1)), "1 samples a second"),
        (image_part("data:image/png;base64,?!"), "not base64"),
        (image_part("data:image/png;base64,"), "empty"),
        (image_part("data:image/png"), "no comma"),
        ({"type": "image_url"}, "no data"),
        (image_part("file:///etc/hostname"), "must start with data:"),
        (image_part("http://127.0.0.1:9/a.png"), "--allowed-media-domains"),
        (image_part(PICTURES["png"], detail="huge"), "detail must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_its_place_and_cause(servers, part, cause):
    message = refusal(servers("gemma_e"), part)
    assert message.startswith("messages[0].content[1]") and cause in message


def test_limits_are_checked_before_anything_is_decoded(servers):
    """The files are damaged, but only decoding would show that."""
    qwen, hollow = servers("qwen"), image_part(png_of(16000, 16000, b""))
    assert "content[1001]: a request may hold at most 1000" in refusal(qwen, *[hollow] * 1001)
    assert "content[17]: the request's images are over the limit" in refusal(qwen, *[hollow] * 17)
    assert "prompt is too long" in refusal(qwen, *[image_part(png_of(256, 192, b""))] * 100)
    assert "200 times" in refusal(qwen, image_part(png_of(1, 201, b"")))
    assert "not counting images" in refusal(qwen, text("a" * (32 << 20)), status=413)


def test_every_spelling_of_the_data(servers):
    file, server = PICTURES["png"] + b"\xff\xfe" * 9 + b"\0", servers("qwen")
    whole, expected = encoded(file), Answer(server, image_part(file)).scores
    assert whole.endswith("=") and {"+", "/"} <= set(whole)
    lines = "\r\n".join(whole[start : start + 76] for start in range(0, len(whole), 76))
    spellings = [whole.rstrip("="), lines, whole.replace("+", "-").replace("/", "_"), quote(whole, safe="")]
    for url in [*(f"DATA:;BASE64,{spelling}" for spelling in spellings), whole, f"data:image/png,{quote(file)}"]:
        assert Answer(server, image_part(url)).scores == expected
    assert Answer(server, {"type": "image_url", "image_url": media_files.data_url(file)}).scores == expected


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.headers["Host"].split(":")[0], self.path))
        target = unquote(self.path.removeprefix("/to/")) if self.path.startswith("/to/") else "/loop"
        self.send_response({"/a.png": 200, "/none": 404}.get(self.path, 302))
        self.send_header("Location", target)
        self.end_headers()
        self.wfile.write(PICTURES["png"])

    def log_message(self, *_):
        pass


def test_urls_are_fetched_only_from_the_named_hosts(snapshots, tmp_path):
    (tmp_path / "a.png").write_bytes(PICTURES["png"])
    flags = ["--allowed-media-domains", "files.invalid", "127.0.0.1"]
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as mock, Server(snapshots["qwen"], *flags) as server:
        mock.asked = []
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        # Both names reach the mock, and only one is allowed.
        good, bad = (f"http://{host}:{mock.server_port}" for host in ("127.0.0.1", "localhost"))
        via = lambda target: f"{good}/to/{quote(target, safe='')}"  # noqa: E731
        expected = Answer(server, image_part(PICTURES["png"])).scores
        for url in (f"{good}/a.png", via("/a.png"), via(f"{good}/a.png")):
            assert Answer(server, image_part(url)).scores == expected
        for url, cause in [
            (f"{bad}/a.png", 'names "localhost"'),
            (f"http://127.0.0.1@localhost:{mock.server_port}/a.png", 'names "localhost"'),
            (via(f"{bad}/a.png"), 'redirects to "localhost"'),
            (via(f"file://{tmp_path}/a.png"), "must start with"),
            (f"file://127.0.0.1{tmp_path}/a.png", "must start with"),
            (f"{tmp_path}/a.png", "must start with"),
            (f"{good}/none", "404"),
            (f"{good}/loop", "more than 5 times"),
        ]:
            assert cause in refusal(server, image_part(url)), url
        assert {host for host, _ in mock.asked} == {"127.0.0.1"}
        mock.shutdown()
