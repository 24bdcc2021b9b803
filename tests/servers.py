"""Real servers on loopback, each in a process group of its own."""

import contextlib
import itertools
import os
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


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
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
            storage.s3().mkdirs("tests", exist_ok=True)
            storage.replace("s3://tests/ready", b"ready")
            return True

    with process(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_for(takes_writes)
        yield


class Relay:
    """A TCP relay in front of the S3 server, which can be cut or made to lose replies."""

    def __init__(self, port, target):
        self.target, self.down = target, False
        self.lose_reply_to, self.lost, self.drop_uploads = None, 0, False
        self.listener = socket.create_server(("127.0.0.1", port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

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
                if not data or self.down or (self.drop_uploads and b" 100 " in data[:16]):
                    return
                if source is client and self.lose_reply_to and self.lose_reply_to in data:
                    doomed, self.lose_reply_to = True, None
                if source is server and doomed and b" 100 " not in data[:16]:
                    self.lost += 1
                    return
                (server if source is client else client).sendall(data)
