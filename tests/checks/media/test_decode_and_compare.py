"""Decoding by content, refusing what is cut or vast, and telling a copy from an edit."""

import io
import os
import random
import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from tests.support.media import encoded, filmed, frames, jpeg, mp4, picture, png
from tests.support.servers import Answer
from watcher.checks.media import decode as decoders
from watcher.checks.media.compare import is_same
from watcher.checks.media.decode import Undecodable, decode
from watcher.checks.media.formats import mime_type
from watcher.config.problems import ConfigError


def animated(format, seed=0):
    first, *rest = frames(seed, count=4)
    return encoded(first, format, save_all=True, append_images=rest, duration=100)


def same(a, b):
    assert is_same(decode(a), decode(b)) == is_same(decode(b), decode(a))
    return is_same(decode(a), decode(b))


STILLS = ("png", "jpeg", "webp", "gif", "bmp", "avif")
SOUND = [
    *[(f"image/{name}", encoded(picture(), name), None) for name in STILLS],
    *[(f"image/{name}", animated(name), 0.4) for name in ("gif", "png", "webp")],
    ("video/mp4", mp4(), 1),
    ("video/mp4", filmed(frames(), muxing={"movflags": "frag_keyframe+empty_moov"}), 1),
    ("video/quicktime", filmed(frames(), "mov", "mpeg4"), 1),
    ("video/webm", filmed(frames(), "webm", "libvpx-vp9"), 1),
    ("video/x-matroska", filmed(frames(), "matroska"), 1),
]
each_format = pytest.mark.parametrize(
    ("mime", "data", "duration"), SOUND, ids=[each[0] for each in SOUND]
)


@each_format
def test_media_is_known_by_its_content(mime, data, duration):
    media = decode(data)
    assert (mime_type(data), media.kind) == (mime, mime.split("/")[0])
    assert (media.width, media.height, media.duration, media.blank) == (128, 96, duration, False)


@each_format
@pytest.mark.parametrize("share", [0.02, 0.3, 0.6, 0.9, 0.98])
def test_a_cut_file_does_not_decode(mime, data, duration, share):
    with pytest.raises(Undecodable):
        decode(data[: int(len(data) * share)])


def with_sound(pictures):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as output:
        sound = output.add_stream("aac", rate=8000, layout="mono")
        if pictures:
            video = output.add_stream("libx264", rate=10, width=128, height=96)
            for frame in [*map(av.VideoFrame.from_image, pictures), None]:
                output.mux(video.encode(frame))
        silence = av.AudioFrame("s16", "mono", 8000)
        silence.planes[0].update(bytes(silence.planes[0].buffer_size))
        silence.sample_rate, silence.pts = 8000, 0
        output.mux(sound.encode(silence) + sound.encode())
    return buffer.getvalue()


def test_sound_changes_nothing_and_is_no_video_by_itself():
    assert same(with_sound(frames()), mp4())
    with pytest.raises(Undecodable, match="no video track"):
        decode(with_sound([]))


def test_a_video_with_a_hole_in_its_frames_does_not_decode():
    data = mp4()
    at = data.index(b"moov") - 1000
    with pytest.raises(Undecodable, match="damaged mp4"):
        decode(data[:at] + bytes(800) + data[at + 800 :])


@settings(max_examples=200)
@given(st.integers(0, len(SOUND) - 1), st.integers(12, 1500), st.binary(min_size=1, max_size=4))
def test_damage_is_refused_or_decodes_to_a_picture(which, at, noise):
    data = SOUND[which][1]
    with suppress(Undecodable):
        assert decode(data[:at] + noise + data[at + len(noise) :]).samples


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"", "is empty"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "looks like HTML or XML"),
        (b'{"error": 1}', "looks like JSON"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "unknown format"),
        (b"#EXTM3U\n#EXTINF:1,\npart.ts\n", "unknown format"),
        (b"ffconcat version 1.0\nfile part.mp4\n", "unknown format"),
    ],
)
def test_documents_programs_and_playlists_reach_no_decoder(data, says):
    assert mime_type(data) is None
    with pytest.raises(Undecodable, match=says):
        decode(data)


@pytest.mark.parametrize("side", [7_000, 10_000, 60_000])
def test_a_vast_image_is_refused_on_its_header(side):
    header = b"IHDR" + struct.pack(">II", side, side) + png()[24:29]
    as_png = png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png()[33:]
    at = jpeg().index(b"\xff\xc0") + 5
    as_jpeg = jpeg()[:at] + struct.pack(">HH", side, side) + jpeg()[at + 4 :]
    as_gif = b"GIF89a" + struct.pack("<HH", side, side) + animated("gif")[10:]
    for data in (as_png, as_jpeg, as_gif):
        with pytest.raises(Undecodable, match="over the limit of 40,000,000 pixels"):
            decode(data)


@pytest.mark.parametrize(
    ("limit", "value", "make"),
    [
        ("MAX_FRAMES", 3, lambda: animated("gif", 71)),
        ("MAX_ANIMATION_PIXELS", 30_000, lambda: animated("webp", 72)),
        ("MAX_FRAMES", 9, lambda: filmed(frames(73), "matroska")),
        ("MAX_VIDEO_PIXELS", 50_000, lambda: filmed(frames(74), "webm", "libvpx")),
        ("MAX_VIDEO_PIXELS", 50_000, lambda: mp4(75)),
        ("MAX_PIXELS", 10_000, lambda: mp4(76)),
    ],
)
def test_work_is_bounded(monkeypatch, limit, value, make):
    monkeypatch.setattr(decoders, limit, value)
    with pytest.raises(Undecodable, match="over the limit"):
        decode(make())


def test_the_same_bytes_are_decoded_once():
    assert decode(png(5)) is decode(png(5))


@pytest.mark.parametrize(("mode", "ink"), [("RGB", "red"), ("RGBA", "white"), ("I;16", 30_000)])
def test_one_flat_colour_is_blank_and_a_small_mark_is_not(mode, ink):
    image = Image.new(mode, (512, 512), 9_000 if mode == "I;16" else 0)
    assert decode(encoded(image, "png")).blank
    ImageDraw.Draw(image).rectangle((9, 9, 13, 13), ink)
    assert not decode(encoded(image, "png")).blank


def test_a_video_is_blank_only_if_it_never_shows_anything():
    black = [Image.new("RGB", (128, 96))] * 5
    assert decode(filmed(black)).blank
    assert not decode(filmed(black + frames())).blank


def scene(seed, side):
    """With grain, as a photograph has."""
    grain = Image.frombytes("L", (side, side), random.Random(seed).randbytes(side**2))
    return Image.blend(picture(seed, side, side), grain.convert("RGB"), 0.15)


@pytest.mark.parametrize("side", [64, 200, 640])
@pytest.mark.parametrize("seed", range(3))
def test_an_image_is_itself_re_encoded_or_resized_but_not_edited(seed, side):
    image = scene(seed, side)
    original = encoded(image, "png")
    copies = [
        encoded(image, "jpeg", quality=40),
        encoded(image, "webp", quality=50),
        encoded(image.convert("RGBA"), "png"),
        encoded(image.resize((side // 2, side // 2)), "jpeg"),
        encoded(image.resize((side * 3 // 2, side), Image.Resampling.NEAREST), "jpeg"),
    ]
    assert [same(original, copy) for copy in copies] == [True] * len(copies)
    marked, spot = image.copy(), (side // 2, side // 2)
    ink = "black" if image.convert("L").getpixel(spot) > 127 else "white"
    ImageDraw.Draw(marked).circle(spot, max(4, side // 100), ink)
    red, green, blue = image.split()
    edits = [
        marked,
        ImageOps.grayscale(image),
        ImageOps.mirror(image),
        Image.merge("RGB", (blue, green, red)),
        ImageEnhance.Brightness(image).enhance(1.15),
        scene(seed + 1, side),
    ]
    assert [same(original, encoded(edit, "jpeg")) for edit in edits] == [False] * len(edits)


def test_another_colour_of_the_same_brightness_is_an_edit():
    red, green = picture(), picture()
    ImageDraw.Draw(red).circle((60, 40), 8, (200, 50, 50))
    ImageDraw.Draw(green).circle((60, 40), 8, (50, 126, 50))
    assert not same(encoded(red, "png"), encoded(green, "png"))


def test_flattening_is_no_edit_but_removing_a_background_is():
    cut_out = picture().convert("RGBA")
    cut_out.paste((255, 255, 255, 0), (0, 0, 64, 96))
    assert same(encoded(cut_out, "png"), encoded(cut_out.convert("RGB"), "jpeg"))
    assert not same(encoded(cut_out, "png"), encoded(cut_out.convert("RGB"), "png"))


def test_a_photo_is_measured_and_compared_as_it_is_displayed():
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = encoded(picture().rotate(90, expand=True), "jpeg", exif=exif)
    assert decode(sideways).width == 128
    assert same(sideways, png())


def remuxed(data):
    buffer = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(buffer, "w", format="matroska") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.dts is not None:
                packet.stream = stream
                output.mux(packet)
    return buffer.getvalue()


@pytest.mark.parametrize("count", [10, 150])
@pytest.mark.slow
def test_a_video_is_itself_re_muxed_or_re_encoded_but_not_edited(count):
    shots = frames(count=count)
    original = filmed(shots, rate=30)
    copies = [
        remuxed(original),
        filmed(shots, rate=30, crf="30"),
        filmed(shots, "webm", "libvpx", rate=30),
        filmed([each.resize((64, 48)) for each in shots], rate=30),
        filmed(shots[::2], rate=15),
    ]
    assert [same(original, copy) for copy in copies] == [True] * len(copies)
    late = [each.copy() for each in shots]
    for each in late[-count // 5 :]:
        ImageDraw.Draw(each).rectangle((100, 70, 112, 82), "white")
    edits = [late, shots[::-1], shots * 2, frames(1, count=count)]
    assert [same(original, filmed(edit, rate=30)) for edit in edits] == [False] * len(edits)


def test_a_video_made_from_a_picture_is_new():
    assert not same(png(), filmed([picture()] * 10))


BLANK = encoded(Image.new("RGB", (128, 96), "white"), "png")
AT_24 = filmed(frames(count=24), "webm", "libvpx", rate=24)


@pytest.mark.parametrize(
    ("media", "good", "bad", "check"),
    [
        ({}, png(), png()[:-200], "media"),
        ({"format": "JPG"}, jpeg(), png(), "media format"),
        ({"format": ["png", "mp4"]}, mp4(), jpeg(), "media format"),
        ({"min_width": 128}, png(), png(width=127), "media min_width"),
        ({"min_height": 96}, png(), png(height=95), "media min_height"),
        ({"min_duration": "1s"}, mp4(), mp4(seconds=0.9), "media min_duration"),
        ({"min_duration": "1s"}, AT_24, png(), "media min_duration"),
        ({"not_blank": True}, png(), BLANK, "media not_blank"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
async def test_a_probe_checks_the_media_in_a_reply(project, server, media, good, bad, check):
    async def run(body):
        url = server(Answer(200, body, {"content-type": "image/gif"})).url
        return await project.run({"url": url, "expect": {"media": media}})

    passed, failed = await run(good), await run(bad)
    assert (passed.outcome, passed.reached) == ("pass", "verified")
    assert failed.reason == "expectation_failed"
    assert [each.name for each in failed.checks if not each.ok] == [check]


async def test_a_video_without_pyav_is_the_probes_fault(project, server):
    probe = {"url": server(Answer(200, mp4(77))).url, "expect": {"media": {}}}
    assert (await project.run(probe)).outcome == "pass"
    (project.folder / "av.py").write_text("raise ImportError")
    project.env["PYTHONPATH"] = os.pathsep.join([str(project.folder), *sys.path])
    (run,) = project.json("run")
    assert run["reason"] == "probe_error"
    assert ".[video]" in run["summary"]


@pytest.mark.parametrize(
    ("media", "says"),
    [({"format": "pgn"}, "did you mean 'png'"), ({"format": []}, "format"), (None, "is empty")],
)
async def test_media_settings_that_would_check_nothing_are_refused(project, media, says):
    with pytest.raises(ConfigError, match=says):
        await project.run({"url": "http://127.0.0.1/", "expect": {"media": media}})


def test_pillow_and_pyav_are_not_imported_until_media_is_decoded():
    script = "import sys, watcher.kinds.table; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"watcher.checks.media.compare", "PIL", "av"} & set(loaded) == {
        "watcher.checks.media.compare"
    }
