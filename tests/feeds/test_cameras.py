"""`watch` against real servers on loopback: drops, slowness, signals and passwords."""

import base64
import itertools
import json
import re
import shutil
import signal
import threading
import time
import traceback
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest

import ddlearn
from ddlearn import InputError
from ddlearn.sources.feeds import Feed, connection, inlets, urls
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Reading
from tests.feeds import cameras
from tests.feeds.cameras import PASSWORD, USER, broadcast, content, ended, http_camera
from tests.processes import free_port
from tests.sources.files import encode, scene
from tests.toys import start_cli, wait_until

LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine is no reason to skip or to hang up."""
    monkeypatch.setattr(connection, "MOST_LAG", 600)
    monkeypatch.setattr(inlets, "SILENCE", 600)
    monkeypatch.setenv("no_proxy", "*")


def with_login(url):
    return url.replace("://", f"://{USER}:{PASSWORD}@")


def held_open(data, released):
    yield data
    released.wait(600)


def shifted(events, seconds):
    times = ("start", "end")
    return [e | {key: pytest.approx(e[key] + seconds, abs=0.06) for key in times} for e in events]


def resumed_at(messages):
    return float(re.search(r"Lost about [\d.]+ s, from [\d.]+ s to ([\d.]+) s", messages)[1])


def test_an_event_is_announced_before_2_s_more_have_been_sent(detector, video, expected):
    first = next(ddlearn.watch(detector, video))
    sent = b"".join(data for seconds, data in broadcast(video) if seconds < first["position"] + 0.5)
    released = threading.Event()
    with http_camera(lambda _: (200, {}, held_open(sent, released))) as url:
        announced = next(ddlearn.watch(detector, url))
        released.set()
    assert ended([announced | {"state": "ended"}]) == ended([first | {"state": "ended"}])


def test_it_survives_the_servers_restart_and_says_what_was_lost(detector, video, expected, capsys):
    port, found, stop = free_port(), [], threading.Event()

    def serve_until(count):
        answers = iter([(200, {}, [content(video)])])
        with http_camera(lambda _: next(answers, (503, {}, [])), port):
            wait_until(lambda: len(found) >= count or watching.done())

    with ThreadPoolExecutor() as pool:
        notices = ddlearn.watch(detector, f"http://127.0.0.1:{port}/", wait=600, stop=stop)
        watching = pool.submit(found.extend, notices)
        try:
            serve_until(2 * len(expected))
            time.sleep(0.5)
            serve_until(4 * len(expected))
        finally:
            stop.set()
        watching.result()
    messages = capsys.readouterr().err
    assert "stopped at 16.0 s" in messages and resumed_at(messages) >= 16.5
    assert ended(found)[: len(expected)] == expected
    assert ended(found)[len(expected)] == shifted(expected, resumed_at(messages))[0]


def test_a_silent_server_counts_as_gone(detector, video, expected, monkeypatch, capsys):
    monkeypatch.setattr(inlets, "SILENCE", 2)
    released = threading.Event()
    answers = iter([(200, {}, held_open(content(video), released))])
    with http_camera(lambda _: next(answers, (404, {}, []))) as url:
        assert len(ended(ddlearn.watch(detector, url, wait=0))) == len(expected)
        released.set()
    assert "did not come back" in capsys.readouterr().err


def follow(url, said, **options):
    settings = {"fps": None, "wait": 0, "stop": threading.Event()} | options
    for stretch in Feed(url, say=said.append, **settings).stretches():
        for picture in stretch.pictures(Reading(Preparation())):
            yield stretch.start + picture.time, picture.draw(picture.size)[0]


def test_falling_behind_skips_to_a_key_frame_and_keeps_the_time(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "MOST_LAG", 0.3)
    video = encode(tmp_path / "a.mp4", scene(200), rate=25, options={"g": "10", "bf": "0"})
    said, whole = [], {round(t, 2): grey for t, grey in follow(video, [])}
    answers, seen = iter([(200, {}, [content(video, omit_video_pes_length="0")])]), []
    with http_camera(lambda _: next(answers, (404, {}, []))) as url:
        for seconds, grey in follow(url, said):
            assert np.array_equal(grey, whole[round(seconds, 2)])
            seen.append(seconds)
            time.sleep(0.6 * (len(seen) == 30))
    skips = [float(n) for text in said for n in re.findall(r"Skipped ([\d.]+) s", text)]
    assert skips and sum(skips) == pytest.approx((200 - len(seen)) / 25, abs=0.06 * len(skips))


def test_a_fast_server_is_held_back_and_piles_up_nothing(video):
    taken = itertools.count()
    endless = (data for _, data in broadcast(video, repeats=10**6) if next(taken) >= 0)
    with http_camera(lambda _: (200, {}, endless)) as url:
        link = connection.Connection(inlets.Url(url), threading.Event())
        wait_until(link._queue.full)
        time.sleep(0.2)
        assert len(link._queue.queue) == 512
        link.close()
    wait_until(lambda: "ddlearn feed" not in [thread.name for thread in threading.enumerate()])


def test_jpegs_with_no_timestamps_are_timed_by_their_arrival_or_by_fps():
    def parts():
        for frame in scene(20):
            jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            yield head.encode() + jpeg + b"\r\n"
            time.sleep(0.1)

    headers = {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
    with http_camera(lambda _: (200, headers, parts())) as url:
        times = [seconds for seconds, _ in itertools.islice(follow(url, []), 20)]
        assert times[-1] > 1.2, "at FFmpeg's guess of 25 a second it would be 0.76"
        assert [t for t, _ in itertools.islice(follow(url, [], fps=2), 3)] == [0, 0.5, 1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda one: one.name)
def test_a_signal_ends_the_open_event_and_no_password_shows(yard, detector, video, number):
    first, released = next(ddlearn.watch(detector, video)), threading.Event()
    sent = b"".join(data for seconds, data in broadcast(video) if seconds < first["position"] + 0.5)

    def answer(request):
        if request.headers["Authorization"] != f"Basic {LOGIN}":
            return 401, {"WWW-Authenticate": 'Basic realm="camera"'}, []
        return 200, {}, held_open(sent, released)

    with http_camera(answer) as url:
        process = start_cli("watch", yard / "events", "--json", DDLEARN_FEED=with_login(url))
        began = process.stdout.readline()
        process.send_signal(number)
        rest, messages = process.communicate(timeout=120)
        released.set()
    assert (process.returncode, messages) == (0, "")
    notices = map(json.loads, [began, *rest.splitlines()])
    assert [(n["state"], n["file"]) for n in notices] == [("began", url), ("ended", url)]


@pytest.mark.parametrize("status", [200, 401, 500])
def test_no_error_or_log_holds_the_password(detector, status, capfd, caplog):
    before = av.logging.get_level()
    av.logging.set_level(av.logging.DEBUG)
    caplog.set_level(1, "libav")
    challenge = {"WWW-Authenticate": 'Basic realm="camera"'}
    try:
        with (
            http_camera(lambda _: (status, challenge, [b"no video"])) as url,
            pytest.raises(InputError, match=f"^{url}: cannot be watched") as raised,
        ):
            list(ddlearn.watch(detector, f"{with_login(url)}?pwd={PASSWORD}"))
    finally:
        av.logging.set_level(before)
    told = "".join([*traceback.format_exception(raised.value), *capfd.readouterr(), caplog.text])
    assert PASSWORD not in told and LOGIN not in told


@pytest.mark.parametrize(
    "form",
    [
        "rtsp://me:hush@{}/main",
        "RTSP://me:hu@sh@{}/main",
        "rtsp://me:hu/sh@{}/main",
        "rtsp://me:hu?sh@{}/main",
        "rtsp://me:hu#sh@{}/main",
        "rtsp://me:hu[sh@{}/main",
        "rtsp://me:hukey=sh@{}/main",
        "rtsp://{}/user=me&password=hush&channel=1",
        "http://{}/video?u=me&p=hu@sh",
        "http://{}/video?hush",
        "rtsp:/me:hush@{}/main",
        "me:hush@{}/main",
        "ftp://me:hush@{}/main",
    ],
)
def test_a_password_is_left_out_however_the_url_is_written(form):
    assert not re.search("hu|sh", urls.redacted(form.format("127.0.0.1:1")))


def test_mistyped_urls_and_swapped_arguments_are_refused_without_the_password(detector, video):
    with http_camera(lambda _: (404, {}, [])) as url:
        secret = with_login(url)
        wrong = [secret.replace("http", "ftp"), secret.replace("//", "/"), secret[7:]]
        for arguments in [(secret, video), *((detector, one) for one in wrong)]:
            with pytest.raises(InputError) as raised:
                ddlearn.watch(*arguments)
            assert PASSWORD not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("trick", ["playlist", "concat", "redirection", "scheme"])
def test_a_url_cannot_open_a_local_file(detector, video, tmp_path, trick):
    (local := tmp_path / "private.ts").write_bytes(content(video))
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:16\n#EXTINF:16,\n{local.as_uri()}\n#EXT-X-ENDLIST\n"
    answers = {
        "playlist": (200, {"Content-Type": "application/vnd.apple.mpegurl"}, [playlist.encode()]),
        "concat": (200, {}, [f"ffconcat version 1.0\nfile {local.as_uri()}\n".encode()]),
        "redirection": (302, {"Location": local.as_uri()}, []),
    }
    with http_camera(lambda _: answers[trick]) as url, pytest.raises(InputError):
        next(ddlearn.watch(detector, local.as_uri() if trick == "scheme" else f"{url}.m3u8"))


def test_a_playlist_on_the_server_is_read(detector, video, expected):
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:16\n#EXTINF:16,\npart.ts\n#EXT-X-ENDLIST\n"
    files = {"/camera.m3u8": playlist, "/part.ts": content(video)}

    def answer(request):
        return 200, {"Content-Length": len(files[request.path])}, [files[request.path]]

    with http_camera(answer) as url:
        assert ended(ddlearn.watch(detector, f"{url}.m3u8")) == expected


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs MediaMTX")
def test_rtsp_gives_the_events_of_scan_across_a_restart(
    detector, video, expected, tmp_path, capsys
):
    port, found, stop = free_port(), [], threading.Event()
    url = with_login(f"rtsp://127.0.0.1:{port}/camera")
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(found.extend, ddlearn.watch(detector, url, wait=600, stop=stop))
        try:
            for turn in (1, 2):
                with cameras.rtsp_server(tmp_path, port) as (_, log):
                    deque(cameras.paced(cameras.publish(video, url, log), speed=16))
                    wait_until(lambda n=turn: len(found) >= 2 * n * len(expected))
        finally:
            stop.set()
        watching.result()
    messages = capsys.readouterr().err
    assert ended(found) == expected + shifted(expected, resumed_at(messages))
    assert PASSWORD not in messages + json.dumps(found)
