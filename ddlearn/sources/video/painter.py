"""From a decoder's frames to upright 8-bit ones."""

from collections import defaultdict
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from ddlearn.limits import check_frame_size
from ddlearn.sources import pixels
from ddlearn.sources.pixels import Turn
from ddlearn.sources.reader import Drawn, Reading, Size

# Television's pixels (12:11, 10:11, 16:15) are commonly shown as square, and are read so.
_NEARLY_SQUARE = Fraction(11, 10)
# Formats of measurements, as from a microscope, which have no scale of their own.
_DEEP_FORMATS = {"gray16": "gray16le", "grayf32": "grayf32le"}

_AVERAGING = {
    "interpolation": Interpolation.AREA.value,
    "dst_color_range": ColorRange.JPEG.value,
    "threads": 1,
}
# Naming one colour matrix on both sides spares grey a detour through RGB, of five times the cost.
_ONE_MATRIX = dict.fromkeys(["src_colorspace", "dst_colorspace"], Colorspace.ITU601.value)
_SHRINKING = {"gray": _AVERAGING | _ONE_MATRIX, "rgb24": _AVERAGING}

PLANAR = frozenset(f"yuv{j}{layout}p" for j in ("", "j") for layout in (420, 422, 444))
_FULL_RANGE = ColorRange.JPEG.value
_TO_FULL_RANGE = [
    np.clip(np.rint((np.arange(256) - zero) * 255 / span + shown), 0, 255).astype(np.uint8)
    for zero, span, shown in [(16, 219, 0), (128, 224, 128)]
]

# Codes of ITU-T H.273, in which 1 is BT.709 and 2 is "unspecified".
_USUAL_PRIMARIES = range(8)
_HDR_CURVES = frozenset({16, 18})
_YCGCO, _BT2020 = 8, 9  # FFmpeg's converter knows neither the first, nor any after the second
_YCGCO_TO_RGB = np.array([[1, -1, 1, 0], [1, 1, 0, -128], [1, -1, -1, 256]], np.float32)


class Painter:
    """Draws all the frames of one video the way that its first is displayed."""

    def __init__(self, first: av.VideoFrame, aspect: Fraction | None, reading: Reading) -> None:
        self._reading = reading
        self._turn = _turn_of(first, reading)
        self._stored = first.height, first.width
        # One converter for each format, kept for all frames: setting it up is slow.
        self._converters: dict[str, VideoReformatter] = defaultdict(VideoReformatter)
        width = first.width
        if aspect and max(aspect, 1 / aspect) > _NEARLY_SQUARE:
            width = max(round(width * aspect), 1)
            reading.note("The pixels are not square; frames were given their displayed shape.")
        if first.interlaced_frame:
            reading.note("The video is interlaced; both fields were kept in each frame.")
        self.deep_format = _DEEP_FORMATS.get(first.format.name[:-2])
        if self.deep_format is None:
            pixels.note_unused_levels(reading)
        self._to_usual_colours = _to_usual_colours(first)
        self._reads_luma = reading.preparation.reads_luma(first.height, width)
        if self._to_usual_colours and self._reads_luma:
            reading.note("The video has HDR or wide-gamut colour, which was read as ordinary.")
        elif self._to_usual_colours:
            reading.note("The video has HDR or wide-gamut colour, which was mapped to ordinary.")
        check_frame_size(first.height, width)
        self.size = self._turn.size((first.height, width))

    def draw(self, frame: av.VideoFrame, size: Size) -> Drawn:
        """Return a frame in grey, and in RGB if the preparation asks for colour."""
        preparation = self._reading.preparation
        if (frame.height, frame.width) != self._stored:
            self._reading.note("The frame size changes in mid-file; all frames got the first size.")
        if self.deep_format:
            values = self.array(frame, self.deep_format)
            return pixels.draw(self._turn.apply(values), self._reading, 1, size)
        if self._reads_luma and preparation.channel is None:
            colour = self._shrunk(frame, "rgb24", size) if preparation.colour else None
            return self._shrunk(frame, "gray", size), colour
        # By way of BGR, as OpenCV reads video: stores and models depend on its rounding.
        bgr = self.array(frame, "bgr24", **self._to_usual_colours)
        if preparation.colour or preparation.channel is not None:
            shown = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        else:
            shown = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        return pixels.draw(self._turn.apply(shown), self._reading, 1, size)

    def in_colour(self, frame: av.VideoFrame, size: Size) -> np.ndarray:
        """Return a frame in RGB, or in grey if only one channel is read."""
        if self.deep_format or self._reading.preparation.channel is not None:
            return self.draw(frame, size)[0]
        return self._shrunk(frame, "rgb24", size)

    def planes(self, frame: av.VideoFrame, size: Size) -> list[np.ndarray]:
        """Do as `Picture.planes` for a `PLANAR` frame, at a fraction of `draw`'s cost."""
        (height, width), drawn = self._turn.size(size), []
        is_full_range = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
        for is_colour, plane in zip((False, True, True), frame.planes, strict=True):
            values: np.ndarray = np.asarray(plane, np.uint8).reshape(-1, plane.line_size)
            values = values[: plane.height, : plane.width]
            # OpenCV averages quickly only by halves. Colour is smooth enough to be sampled.
            while not is_colour and len(values) >= 2 * height and values.shape[1] >= 2 * width:
                values = cv2.resize(values, (values.shape[1] // 2, len(values) // 2))
            if values.shape != (wanted := (height >> is_colour, width >> is_colour)):
                values = cv2.resize(values, wanted[::-1])
            values = values.copy() if is_full_range else cv2.LUT(values, _TO_FULL_RANGE[is_colour])
            drawn.append(self._turn.apply(values))
        return drawn

    def array(self, frame: av.VideoFrame, name: str, **colours: int) -> np.ndarray:
        """Return a frame's pixels in the format ``name``."""
        frame = frame if self.deep_format else self._convertible(frame)
        convert = self._converters[name].reformat
        return convert(
            frame, format=name, interpolation="BICUBIC", threads=1, **colours
        ).to_ndarray()

    def _shrunk(self, frame: av.VideoFrame, name: str, size: Size) -> np.ndarray:
        """Average areas and stretch to 0..255 in one pass. Grey reads only the luma plane."""
        stored = self._turn.size(size)
        # FFmpeg would shrink the two fields apart, and so keep their combing at any size.
        height, width = (frame.height, frame.width) if frame.interlaced_frame else stored
        frame = frame if name == "gray" else self._convertible(frame)
        converted = self._converters[name].reformat(frame, width, height, name, **_SHRINKING[name])
        return self._turn.apply(pixels.resize(converted.to_ndarray(), stored))

    def _convertible(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Return the frame, or a stand-in if FFmpeg cannot turn its colour matrix into RGB."""
        if frame.colorspace > _BT2020:
            self._reading.note("The video has a rare colour matrix, which was read as BT.2020.")
            frame.colorspace = _BT2020
        if frame.colorspace != _YCGCO:
            return frame
        convert = self._converters["yuv444p"].reformat
        planes = convert(frame, format="yuv444p", **_SHRINKING["gray"]).to_ndarray()
        rgb = cv2.transform(cv2.merge(list(planes)), _YCGCO_TO_RGB)
        return av.VideoFrame.from_ndarray(np.asarray(rgb, np.uint8), "rgb24")


def _to_usual_colours(frame: av.VideoFrame) -> dict[str, int]:
    """Return the settings that map HDR and wide gamuts to BT.709, as OpenCV does."""
    curve, primaries = frame.color_trc, frame.color_primaries
    if curve not in _HDR_CURVES and primaries in _USUAL_PRIMARIES:
        return {}
    return {
        "dst_color_trc": 1 if curve in _HDR_CURVES else curve,
        "dst_color_primaries": primaries if primaries in _USUAL_PRIMARIES else 1,
    }


def _turn_of(frame: av.VideoFrame, reading: Reading) -> Turn:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Turn()
    # The matrix shows the point (x, y) at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if min(abs(a), abs(b)) > max(abs(a), abs(b)) / 50:
        reading.note("The video asks for a slanted display; the nearest quarter turn was made.")
    transposes = abs(b) > abs(a)
    down, across = (b, c) if transposes else (d, a)
    return Turn(transposes, -1 if down < 0 else 1, -1 if across < 0 else 1)
