"""Real servers on loopback, each in a process group of its own."""

import contextlib
import itertools
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from stylegrid_manifests import storage

REPOSITORY = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


# Below the ports that the kernel hands out, one of which could be taken before its server starts.
_ports = itertools.count(20_000 + os.getpid() % 100 * 100)


def free_port():
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


@contextlib.contextmanager
def process(command, **options):
    child = subprocess.Popen(list(map(str, command)), start_new_session=True, text=True, **options)
    try:
        yield child
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def weed_program():
    return shutil.which("weed", path=f"{REPOSITORY}/.tools/bin:{os.environ['PATH']}")


@contextlib.contextmanager
def seaweed(folder, port):
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    command = [
        *(weed_program(), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"),
        *("-volume.max=200", "-volume.preStopSeconds=0", *ports),
        *("-s3", f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"),
        *(f"-filer.localSocket={folder}/f.sock", f"-s3.localSocket={folder}/s.sock"),
    ]

    def takes_writes():
        with contextlib.suppress(Exception):
            storage.store_of("s3://tests").filesystem.mkdirs("tests", exist_ok=True)
            storage.replace("s3://tests/ready", b"ready")
            return True

    with process(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_for(takes_writes)
        yield


class Relay:
    """A TCP relay in front of the S3 server, which can be made to misbehave.

    `lose_reply_to`   the pattern of a request whose reply is then lost, once
    `hold_after`      how many pictures may be uploaded before the rest are held back
    `answer`          (bytes of a request, status, code, times): answered in the server's place
    `down_for`        how many requests are dropped
    """

    def __init__(self, port, target):
        self.target = target
        self.reset()
        self.listener = socket.create_server(("127.0.0.1", port))
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        self.down_for = self.lost = self.held = 0
        self.lose_reply_to = self.hold_after = self.answer = None
        self.drop_uploads, self.requests = False, []

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _passes(self, request, client):
        """Whether a request goes on to the server."""
        line = request.partition(b"\r\n")[0]
        self.requests.append(line)
        if self.down_for > 0:
            self.down_for -= 1
            return False
        if self.answer and self.answer[0] in line and self.answer[3] > 0:
            wanted, status, code, times = self.answer
            self.answer = (wanted, status, code, times - 1)
            body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
            head = f"HTTP/1.1 {status} No\r\nContent-Length: {len(body)}\r\nConnection: close"
            client.sendall(f"{head}\r\n\r\n{'' if line.startswith(b'HEAD') else body}".encode())
            return False
        if self.hold_after is not None and line.startswith(b"PUT") and b"/images/" in line:
            self.hold_after -= 1
            if self.hold_after < 0:
                self.held += 1
                wait_for(lambda: self.hold_after is None)
        return True

    def _carry(self, client):
        doomed = False
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self.target)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(2**16)
                if not data or (self.drop_uploads and b" 100 " in data[:16]):
                    return
                if source is client and re.match(rb"(GET|PUT|POST|HEAD|DELETE) /", data):
                    if not self._passes(data, client):
                        return
                    if self.lose_reply_to and re.match(self.lose_reply_to, data):
                        doomed, self.lose_reply_to = True, None
                if source is server and doomed and b" 100 " not in data[:16]:
                    self.lost += 1
                    return
                (server if source is client else client).sendall(data)
