import errno
import os
import pickle
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import ddlearn
from ddlearn.store import Location
from tests.toys import Rows, naive_distances, toy_clips

SFTP_SERVER = Path("/usr/lib/openssh/sftp-server")


@pytest.fixture(scope="module")
def sftp():
    """OpenSSH's file server behind an SSH port on loopback. Yields its URL and the options."""
    paramiko = pytest.importorskip("paramiko")
    if not SFTP_SERVER.exists():
        pytest.skip("needs OpenSSH's sftp-server")
    password = os.urandom(16).hex()

    class Door(paramiko.ServerInterface):
        def check_auth_password(self, _, given):
            return paramiko.AUTH_SUCCESSFUL if given == password else paramiko.AUTH_FAILED

        def check_channel_request(self, *_):
            return paramiko.OPEN_SUCCEEDED

    def copy(source, target):
        with suppress(OSError, EOFError), target:
            while data := source.recv(1 << 16):
                target.sendall(data)

    class Files(paramiko.SubsystemHandler):
        def start_subsystem(self, name, transport, channel):
            ours, theirs = socket.socketpair()
            with theirs, subprocess.Popen([SFTP_SERVER], stdin=theirs, stdout=theirs):
                threading.Thread(target=copy, args=(ours, channel), daemon=True).start()
                copy(channel, ours.dup())
                ours.shutdown(socket.SHUT_RDWR)

    def serve():
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transports.append(transport := paramiko.Transport(connection))
                transport.add_server_key(key)
                transport.set_subsystem_handler("sftp", Files)
                transport.start_server(server=Door())

    key, transports = paramiko.ECDSAKey.generate(), []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        options = {"password": password, "look_for_keys": False, "allow_agent": False}
        yield f"sftp://me@127.0.0.1:{listener.getsockname()[1]}", options
    for transport in transports:
        transport.close()


@pytest.fixture(params=["", "file://", "memory://", "sftp"])
def place(request, tmp_path):
    """Gives the location of a name, on each kind of file system."""
    start, options = request.param, None
    if start == "sftp":
        start, options = request.getfixturevalue("sftp")
    return lambda name: Location(f"{start}{tmp_path}/{name}", options)


def test_keys_are_literal_names(place):
    odd, plain = place("run[1].zarr"), place("run1.zarr")
    for location in odd, plain:
        for key in "zarr.json", "a/1", "a/b/2", "ab", "one", "one":
            location.write(key, key.encode())
    assert odd.children("a") == ["1", "b"]
    assert odd.keys("a") == {"a/1", "a/b/2"}
    assert pickle.loads(pickle.dumps(odd)).read("a/b/2") == b"a/b/2"
    for key in "a", "one", "never/there":
        odd.delete(key)
    assert odd.children() == ["ab", "zarr.json"]
    assert (odd.read("a/1"), odd.children("a"), odd.keys("a")) == (None, [], set())
    assert len(plain.keys("")) == 5


@pytest.mark.slow
def test_a_store_on_an_sftp_server(sftp, tmp_path, small_tiles):
    (start, options), frames = sftp, toy_clips(9)[0]
    clips = ddlearn.ingest(frames, f"{start}{tmp_path}/s.zarr", storage_options=options)
    found = ddlearn.distances(clips, descriptors=[Rows()])
    np.testing.assert_allclose(found[:, :, 0], naive_distances(Rows(), frames, frames), 1e-6)
    assert not ddlearn.info(tmp_path / "s.zarr").unfinished


def test_a_server_that_refuses_gets_a_message(sftp):
    with pytest.raises(ddlearn.StoreError, match="Cannot open sftp://") as raised:
        Location(f"{sftp[0]}/s.zarr", sftp[1] | {"password": "hunter2"})
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def not_found(monkeypatch):
    """Imitates NFS: the paths in this set seem absent, until their folder is opened."""
    remembered = set()

    def imitate(owner, name, opens_folder=False):
        real = getattr(owner, name)

        def call(path, *args, **options):
            if not isinstance(path, int):
                if remembered & {Path(path), *Path(path).parents}:
                    raise FileNotFoundError(errno.ENOENT, "remembered", path)
                if opens_folder:
                    remembered.difference_update([p for p in remembered if p.parent == Path(path)])
            return real(path, *args, **options)

        monkeypatch.setattr(owner, name, call)

    imitate(Path, "read_bytes")
    imitate(Path, "stat")
    imitate(os, "listdir", opens_folder=True)
    imitate(os, "scandir", opens_folder=True)
    return remembered


@pytest.mark.parametrize("stale", ["s.zarr", "s.zarr/a", "s.zarr/a/c", "s.zarr/a/c/0"])
def test_what_another_machine_has_just_written_is_found(tmp_path, not_found, stale):
    location = Location(tmp_path / "s.zarr")
    location.write("zarr.json", b"{}")
    location.write("a/c/0", b"chunk")
    for method, key, expected in [
        (location.read, "a/c/0", b"chunk"),
        (location.children, "a/c", ["0"]),
        (location.keys, "a", {"a/c/0"}),
        (location.read, "a/c/1", None),
    ]:
        not_found.add(tmp_path / stale)
        with pytest.raises(FileNotFoundError):
            (tmp_path / "s.zarr/a/c/0").read_bytes()
        assert method(key) == expected


def test_a_server_like_smb(tmp_path, monkeypatch):
    """It will not rename over a file, and has a class of its own for all errors."""

    def rename(self, source, target):
        if self.exists(target):
            raise FileExistsError(target)
        self.cp_file(source, target)
        self.rm_file(source)

    class ServerError(OSError):
        pass

    def read(self, path, plainly=MemoryFileSystem.cat_file):
        if not self.exists(path):
            raise ServerError(errno.ENOENT, "No such file")
        return plainly(self, path)

    monkeypatch.setattr(MemoryFileSystem, "mv", rename)
    monkeypatch.setattr(MemoryFileSystem, "cat_file", read)
    location = Location(f"memory://{tmp_path}/s.zarr")
    assert location.read("zarr.json") is None
    for data in b"first", b"first", b"second":
        location.write("zarr.json", data)
        assert location.read("zarr.json") == data
        assert len(MemoryFileSystem().find(str(tmp_path))) == 1
