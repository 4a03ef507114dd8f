import io
import json
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
import pytest
import tifffile

from ddlearn import InputError, Review
from ddlearn.reviewing import media

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ToySite:
    def __init__(self, files):
        self.files = files

    def page(self):
        return "<p>the page"

    def actions(self):
        return {"double": lambda n: 2 * n, "fail": self.fail}

    def fail(self):
        raise InputError("<b>no</b>")

    def footage(self, key):
        return self.files.get(key)

    def close(self):
        pass


def numbered(count):
    """Red frames of an odd height, whose number is the column of a white line."""
    frames = np.full((count, 33, 64, 3), (200, 0, 30), np.uint8)
    frames[range(count), :, range(count)] = 255
    return frames


def write_video(path, frames, codec, times=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, height=32, width=64)
        for number, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, "rgb24")
            picture.pts = number if times is None else times[number]
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


@pytest.fixture
def served(tmp_path):
    files = {"0": write_video(tmp_path / "a.mp4", numbered(20), "libx264"), "1": tmp_path / "b.avi"}
    with Review(ToySite(files)) as page:
        parts = urlsplit(page.url)
        yield f"http://{parts.netloc}", parts.query.removeprefix("token="), files


def ask(url, body=None, **headers):
    data = None if body is None else json.dumps(body).encode()
    try:
        with DIRECT.open(urllib.request.Request(url, data, headers)) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def test_every_route_needs_the_token_a_local_host_and_its_own_origin(served):
    root, token, _ = served
    assert ask(f"{root}/?token={token}") == (200, b"<p>the page")
    assert ask(f"{root}/")[0] == ask(f"{root}/?token=%C3%A9")[0] == 403
    routes = ["", "static/player.js", "media/0", "media/0/original", "media/0/0.mp4", "api/double"]
    for route in routes:
        url, body = f"{root}/{token}/{route}", {"n": 1} if "api" in route else None
        assert ask(url, body, Origin=root)[0] == 200
        assert ask(url, body, Host="localhost:9")[0] == 200  # through a tunnel
        assert ask(url.replace(token, token[:-1]), body)[0] == 403
        assert ask(url, body, Host="elsewhere.test")[0] == 403
        assert ask(url, body, Origin="http://127.0.0.1:9")[0] == 403
        assert ask(url, body, Origin="null")[0] == 403


def test_only_the_stores_own_footage_is_served(served):
    root, token, files = served
    base, path = f"{root}/{token}", str(files["0"]).replace("/", "%2F")
    assert ask(f"{base}/media/0/original", Range="bytes=4-7") == (206, b"ftyp")
    assert ask(f"{base}/media/{path}/original")[0] == ask(f"{base}/media/7")[0] == 404
    assert ask(f"{base}/static/..%2Fserver.py")[0] == 403
    status, message = ask(f"{base}/media/1")
    assert status == 410
    assert b"b.avi is gone" in message


def test_actions_answer_in_json_and_refuse_in_plain_text(served):
    base = "{}/{}/api".format(*served)
    assert ask(f"{base}/double", {"n": 4}) == (200, b"8")
    assert ask(f"{base}/fail", {}) == (409, b"<b>no</b>")
    assert ask(f"{base}/double", {"m": 4})[0] == ask(f"{base}/double", [4])[0] == 400


def test_a_port_in_use_is_named(served):
    port = urlsplit(served[0]).port
    with pytest.raises(InputError, match=f"port {port}"):
        Review(ToySite({}), port)


def shown(path, number):
    with av.open(io.BytesIO(media.piece(path, number))) as container:
        frames = list(container.decode(video=0))
    rows = np.array([frame.to_ndarray(format="rgb24")[16] for frame in frames])
    np.testing.assert_allclose(np.median(rows, axis=(0, 1)), (200, 0, 30), atol=8)
    return [round(frame.time, 3) for frame in frames], rows[..., 1].argmax(axis=1).tolist()


@pytest.mark.parametrize("kind", ["avi", "tif", "folder"])
def test_a_piece_holds_its_own_frames_in_colour(tmp_path, kind):
    path, frames = tmp_path / f"clip.{kind}", numbered(55)
    if kind == "avi":
        write_video(path, frames, "mpeg4")
    elif kind == "tif":
        tifffile.imwrite(path, frames, photometric="rgb")
    else:
        path.mkdir()
        for number, frame in enumerate(frames):
            cv2.imwrite(str(path / f"{number}.png"), frame[..., ::-1])
    about = media.about(path)
    assert (about["seconds"], about["piece_seconds"], about["may_play"]) == (5.5, 4, False)
    times, numbers = shown(path, 1)
    assert times == [n / 10 for n in range(15)]
    assert numbers == list(range(40, 55))
    with pytest.raises(InputError, match="no picture at 8 s"):
        media.piece(path, 2)


def test_a_pause_in_the_footage_leaves_no_gap(tmp_path):
    times = [*range(30), *range(90, 110)]
    path = write_video(tmp_path / "paused.mkv", numbered(50), "mpeg4", times)
    assert shown(path, 1) == ([0], [29])
    assert shown(path, 2)[0][:3] == [0, 1, 1.1]
