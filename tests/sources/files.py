"""Writers for the small files that these tests read."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import Image


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def ramp(length, height=32, width=48):
    """Flat frames whose grey level is 4 times their index."""
    return np.tile(4 * np.arange(length, dtype=np.uint8)[:, None, None], (1, height, width))


def write_video(path, frames, *, fps=25, codec="FFV1"):
    """FFV1 is lossless."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = frames.shape[2], frames.shape[1]
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), fps, size)
    assert writer.isOpened()
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def scene(length, height=48, width=64):
    """A ramp, a bright top-left corner and a block that moves: any turn or flip shows."""
    frames = np.tile(np.linspace(30, 150, width).astype(np.uint8), (length, height, 1))
    frames[:, : height // 4, : width // 4] = 220
    for index, left in enumerate(np.linspace(0, width - 8, length).astype(int)):
        frames[index, height // 2 : height // 2 + 8, left : left + 8] = 190
    return frames


def encode(path, frames, *, rate=30, times=None, codec="libx264", pixels="yuv420p", **settings):
    """Write grey or RGB frames. Other settings are the encoder's attributes, or those named."""
    matrix, muxing = settings.pop("matrix", None), settings.pop("muxing", {})
    with av.open(str(path), "w", format=settings.pop("format", None), options=muxing) as file:
        stream = file.add_stream(codec, rate=rate, options=settings.pop("options", {}))
        stream.height, stream.width = frames.shape[1:3]
        stream.pix_fmt, stream.thread_count = pixels, 1
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for index, picture in enumerate(frames):
            if picture.dtype == np.uint16:
                frame = av.VideoFrame.from_ndarray(picture, "gray16le")
            else:
                frame = av.VideoFrame.from_ndarray(
                    np.dstack([picture] * 3)[..., :3].copy(), "rgb24"
                )
            frame = frame.reformat(format=pixels, dst_color_range=settings.get("color_range"))
            frame.pts = index if times is None else round(1000 * times[index])
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    if matrix is not None:
        content = bytearray(path.read_bytes())
        struct.pack_into(">9i", content, content.rindex(b"tkhd") + 44, *matrix)
        path.write_bytes(content)
    return path


def encode_tracks(path, *tracks, sound=0):
    """Write videos at 10 frames a second into one file, with so many seconds of silence.

    A track has grey `frames`, and may have a `codec`, a `first` frame number and `default`.
    """
    usual, voice = {".wmv": ("wmv2", "wmav2"), ".avi": ("mpeg4", "mp2")}.get(
        path.suffix, ("libx264", "aac")
    )
    with av.open(str(path), "w") as file:
        sources = []
        for track in tracks:
            codec = track.get("codec", usual)
            stream = file.add_stream(codec, rate=10, gop_size=12)
            stream.height, stream.width = track["frames"].shape[1:]
            stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            stream.disposition = int(track.get("default", False))
            frames = [av.VideoFrame.from_ndarray(frame, "gray") for frame in track["frames"]]
            for number, frame in enumerate(frames, track.get("first", 0)):
                frame.pts = number
            sources.append((stream, frames))
        if sound:
            stream = file.add_stream(voice, rate=32_000, layout="mono", bit_rate=32_000)
            samples = np.zeros((1, 32_000 * sound), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 32_000, 0
            sources.append((stream, [silence]))
        for stream, frames in sources:
            for frame in [*frames, None]:
                file.mux(stream.encode(frame))
    return path


def joined(path, files):
    path.write_bytes(b"".join(file.read_bytes() for file in files))
    return path


def write_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_tree(root, *names):
    """Write a small video, image or array at each relative path."""
    for seed, name in enumerate(names):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".avi":
            write_video(path, noise(3, 16, 16, seed=seed))
        elif path.suffix.lower() in (".png", ".jpg", ".gif"):
            write_image(path, noise(16, 16, seed=seed))
        elif path.suffix == ".npy":
            np.save(path, noise(3, 16, 16, seed=seed))
        else:
            path.write_text("stray")
    return root


def labels_of(listing):
    return {entry.id: entry.label for entry in listing.entries}
