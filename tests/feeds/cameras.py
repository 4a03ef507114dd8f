"""Stand-ins for cameras, on loopback."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import av

from tests.processes import free_port, running, wait_for_port

USER, PASSWORD = "viewer", "not-a-real-password"


def packets(video, output, repeats=1):
    """Copy a video's packets to an output, and yield the time of each before it is written."""
    stream, offset = None, 0
    for _ in range(repeats):
        with av.open(str(video)) as source:
            stream = stream or output.add_stream_from_template(source.streams.video[0])
            output.start_encoding()
            for packet in (packet for packet in source.demux(video=0) if packet.size):
                packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                packet.stream = stream
                yield float(packet.dts * packet.time_base)
                output.mux(packet)
            offset += source.streams.video[0].duration


def broadcast(video, *, repeats=1, format="mpegts", **options):
    """Yield a video as a camera would send it: (seconds, bytes) for each frame."""
    sent = []
    sink = SimpleNamespace(write=lambda data: sent.append(bytes(data)))
    options |= {"flush_packets": "1", "max_delay": "0"}
    with av.open(sink, "w", format=format, options=options) as output:
        for seconds in packets(video, output, repeats):
            yield seconds, b"".join(sent)
            sent.clear()
    yield seconds, b"".join(sent)


def content(video, **options):
    return b"".join(data for _, data in broadcast(video, **options))


def paced(times, speed=1):
    """Yield each item when its time, which is the item or its first part, has come."""
    began = time.monotonic()
    for item in times:
        due = item[0] if isinstance(item, tuple) else item
        time.sleep(max(began + due / speed - time.monotonic(), 0))
        yield item


@contextmanager
def http_camera(answer, port=0):
    """Serve `answer(request)`, which returns (status, headers, pieces), and yield the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, pieces = answer(self)
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for piece in pieces:
                    self.wfile.write(piece)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/camera"
        finally:
            server.shutdown()


@contextmanager
def rtsp_server(folder, port=None):
    """Run MediaMTX, which wants a password, and yield its URL with that and its log."""
    port, log = port or free_port(), folder / "mediamtx.log"
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "readTimeout": "2m",
        "writeQueueSize": 4096,
        "authInternalUsers": [{"user": USER, "pass": PASSWORD, "permissions": rights}],
        "paths": {"camera": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    log.unlink(missing_ok=True)
    with running(["mediamtx", folder / "mediamtx.yml"], log=log):
        wait_for_port(port)
        yield f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{port}/camera", log


def publish(video, url, log):
    """Send a video to `rtsp_server` once someone watches, yielding each frame's time first."""
    with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as output:
        for number, seconds in enumerate(packets(video, output)):
            deadline = time.monotonic() + 120
            while not number and "is reading from" not in log.read_text():
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield seconds


def ended(notices):
    """Return what `scan` would say of the events that were announced, in its order."""
    own = ("state", "id", "file", "position", "clock")
    events = [n for n in notices if n["state"] == "ended"]
    events.sort(key=lambda event: (event["start"], event["label"]))
    return [{key: x for key, x in event.items() if key not in own} for event in events]
