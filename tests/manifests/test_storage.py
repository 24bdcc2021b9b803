import errno
import io
import os
import re
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from stylegrid_manifests import storage
from stylegrid_manifests.root import Root
from stylegrid_manifests.storage.s3 import S3Store
from tests.helpers import shell
from tests.servers import free_port


def test_create_never_replaces(place):
    assert storage.create(f"{place}/a", b"first", place)
    assert not storage.create(f"{place}/a", b"second", place)
    assert storage.create(f"{place}/a", b"first", place)
    assert [file.uri for file in storage.walk(place)] == [f"{place}/a"]
    assert storage.read(f"{place}/a") == b"first"


def test_a_large_file_appears_whole_and_never_replaces(place, monkeypatch):
    monkeypatch.setattr("stylegrid_manifests.storage.s3.PART_BYTES", 5 * 2**20)
    first, second = (os.urandom(11 * 2**20) for _ in range(2))
    assert storage.upload(f"{place}/a", io.BytesIO(first), place)
    assert not storage.upload(f"{place}/a", io.BytesIO(second), place)
    storage.move(f"{place}/a", f"{place}/b")
    assert [file.uri for file in storage.walk(place)] == [f"{place}/b"]
    assert storage.read(f"{place}/b") == first


def test_a_store_of_fsspec_creates_once_and_loses_no_update():
    folder = f"memory://{uuid.uuid4().hex}"
    assert storage.create(f"{folder}/a", b"", folder)
    assert not storage.create(f"{folder}/a", b"second", folder)
    with ThreadPoolExecutor(3) as writers:
        list(writers.map(storage.update, [f"{folder}/a"] * 3, [lambda data: data + b"x"] * 3))
    assert [(file.uri, file.size) for file in storage.walk(folder)] == [(f"{folder}/a", 3)]


def test_a_409_on_completing_an_upload_starts_it_again(bucket, relay, monkeypatch):
    monkeypatch.setattr("stylegrid_manifests.storage.s3.PART_BYTES", 5 * 2**20)
    data, request = os.urandom(6 * 2**20), f"POST /{bucket.removeprefix('s3://')}/a?".encode()
    relay.answer = (request + b"uploadId", 409, "ConditionalRequestConflict", 1)
    assert storage.upload(f"{bucket}/a", io.BytesIO(data), bucket)
    assert sum(line.startswith(request + b"uploads") for line in relay.requests) == 2
    assert sum(line.startswith(b"DELETE") for line in relay.requests) == 1
    assert storage.read(f"{bucket}/a") == data


def test_every_put_sends_what_the_client_is_configured_to_send(bucket, monkeypatch):
    extra = {"s3_additional_kwargs": {"Metadata": {"team": "print"}}}
    monkeypatch.setitem(fsspec.config.conf, "s3", extra)
    store = S3Store("tests")
    for name in "ab":
        store.replace(f"{bucket}/{name}", b"a")
        assert store.filesystem.metadata(f"{bucket}/{name}") == {"team": "print"}


def test_forked_loader_workers_read_from_a_store_that_their_parent_used(bucket):
    from torch.utils.data import DataLoader

    uris = [f"{bucket}/{name}" for name in "abcd"]
    for uri in uris:
        storage.replace(uri, uri.encode())
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
    loader = DataLoader(uris, batch_size=None, collate_fn=storage.read, **options)
    assert list(loader) == [uri.encode() for uri in uris]
    assert storage.read(uris[0]) == uris[0].encode()


def test_credentials_that_were_missing_are_used_once_they_are_there(bucket, monkeypatch):
    storage.replace(f"{bucket}/a", b"private")
    with monkeypatch.context() as patch:
        patch.delenv("AWS_ACCESS_KEY_ID")
        store = S3Store("tests")
        with pytest.raises(PermissionError, match="credentials"):
            store.read(f"{bucket}/a")
    assert store.read(f"{bucket}/a") == b"private"
    assert store.create(f"{bucket}/b", b"b", bucket)


class CloudFileSystem(MemoryFileSystem):
    """Reads a URI as adlfs does, and loses a race for a large file as gcsfs does."""

    protocol, cachable = "cloud", False

    def __init__(self, account_name="default", **options):
        super().__init__(**options)
        account = os.environ.get("CONNECTION_STRING", account_name)
        self.service_client = SimpleNamespace(account_name=account)

    @staticmethod
    def _get_kwargs_from_urls(uri):
        return {"account_name": uri.partition("@")[2]} if "@" in uri else {}

    @classmethod
    def _strip_protocol(cls, uri):
        return super()._strip_protocol(re.sub(r"^cloud://|@\w+", "", uri))

    def put_file(self, local, path, **options):
        if self.exists(path):
            raise AttributeError("cancelling the upload failed")
        super().put_file(local, path, **options)


@pytest.fixture
def container():
    fsspec.register_implementation("cloud", CloudFileSystem, clobber=True)
    return f"cloud://{uuid.uuid4().hex}"


def test_the_account_in_a_uri_is_the_one_that_is_used(container, monkeypatch):
    assert storage.store_of(f"{container}@acme/a").filesystem.service_client.account_name == "acme"
    monkeypatch.setenv("CONNECTION_STRING", "acme")
    with pytest.raises(PermissionError, match="another account than other"):
        storage.replace(f"{container}@other/a", b"a")


def test_a_lost_race_is_known_by_the_file_whatever_the_client_raises(container):
    assert storage.upload(f"{container}/a", io.BytesIO(b"first"), container)
    assert not storage.upload(f"{container}/a", io.BytesIO(b"second"), container)


def test_arrow_finds_a_file_by_its_filesystem_path(place, container):
    from pyarrow.fs import FSSpecHandler, PyFileSystem

    for uri in (f"{place}/a", f"{container}@acme/a"):
        storage.replace(uri, b"found")
        arrow = PyFileSystem(FSSpecHandler(storage.store_of(uri).filesystem))
        assert "://" not in (path := storage.filesystem_path(uri))
        assert arrow.open_input_stream(path).read() == b"found"


def test_a_bucket_with_a_profile_has_its_own_endpoint_and_credentials(bucket, tmp_path):
    storage.replace(f"{bucket}/a", b"found")
    (tmp_path / "config").write_text(
        f"[profile stylegrid-tests]\nendpoint_url = {os.environ['AWS_ENDPOINT_URL']}\n"
        f"aws_access_key_id = {os.environ['AWS_ACCESS_KEY_ID']}\n"
        f"aws_secret_access_key = {os.environ['AWS_SECRET_ACCESS_KEY']}\n"
    )
    others = {
        "AWS_CONFIG_FILE": str(tmp_path / "config"),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",
        "AWS_SECRET_ACCESS_KEY": "that of another store",
    }
    program = f"from stylegrid_manifests import storage; print(storage.read('{bucket}/a'))"
    assert shell(sys.executable, "-c", program, env=others).stdout == "b'found'\n"


def test_a_name_is_never_a_pattern(place):
    names = ["a1.png", "a[1].png", "é #2 100%?.png", "*.png"]
    for name in names:
        storage.replace(f"{place}/{name}", name.encode())
    assert [storage.read(f"{place}/{name}").decode() for name in names] == names
    storage.remove(f"{place}/a[1].png")
    storage.remove(f"{place}/*.png")
    assert {file.uri for file in storage.walk(place)} == {
        f"{place}/{names[0]}",
        f"{place}/{names[2]}",
    }


def test_a_stamp_follows_the_bytes_and_a_folder_is_no_file(place):
    storage.replace(f"{place}/in/a", b"one")
    before = storage.find(f"{place}/in/a")
    assert [before] == list(storage.walk(place))
    storage.replace(f"{place}/in/a", b"two")
    assert storage.find(f"{place}/in/a").stamp != before.stamp
    assert storage.find(f"{place}/in") is None


def test_walking_follows_links_but_not_in_a_circle(tmp_path):
    storage.replace(f"{tmp_path}/data/a", b"a")
    os.makedirs(tmp_path / "links")
    os.symlink(tmp_path / "data", tmp_path / "links/data")
    os.symlink(tmp_path / "links", tmp_path / "data/back")
    assert [file.uri for file in storage.walk(f"{tmp_path}/links")] == [f"{tmp_path}/links/data/a"]


def test_a_link_to_itself_is_one_unreadable_file(tmp_path):
    storage.replace(f"{tmp_path}/a", b"a")
    os.symlink("loop", tmp_path / "loop")
    assert {(file.uri[-4:], file.size) for file in storage.walk(str(tmp_path))} >= {("loop", 0)}


def test_a_disk_without_hard_links_says_so(tmp_path, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(OSError, match="no hard links"):
        storage.create(f"{tmp_path}/a", b"a", str(tmp_path))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("stylegrid_manifests.storage.s3.OUTAGE_SECONDS", 0)


def test_an_outage_is_not_mistaken_for_a_missing_file(bucket, relay, impatient):
    relay.down_for = 100
    with pytest.raises(storage.Unavailable):
        storage.find(f"{bucket}/a")


def test_an_upload_cut_off_before_its_body_leaves_no_file(bucket, relay, impatient):
    relay.drop_uploads = True
    with pytest.raises(storage.Unavailable):
        storage.create(f"{bucket}/a", b"picture", bucket)
    assert storage.find(f"{bucket}/a") is None


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (400, "ExpiredToken", PermissionError),
        (400, "KeyTooLongError", OSError),
        (400, "InvalidRequest", OSError),
        (501, "NotImplemented", OSError),
    ],
)
def test_a_permanent_error_is_not_tried_again(bucket, relay, status, code, kind):
    relay.answer = (b"PUT", status, code, 5)
    with pytest.raises(kind, match=code) as caught:
        storage.create(f"{bucket}/a", b"a", bucket)
    assert not isinstance(caught.value, storage.Unavailable)
    assert relay.answer[3] == 4


def test_a_passing_error_is_tried_again_in_a_listing_and_in_an_archive(bucket, relay):
    storage.replace(f"{bucket}/a", b"whole")
    relay.answer = (b"list-type", 500, "InternalError", 1)
    assert list(storage.uris(bucket)) == [f"{bucket}/a"]
    relay.answer = (b"GET", 503, "ServiceUnavailable", 1)
    assert storage.open_seekable(f"{bucket}/a").read() == b"whole"
    assert relay.answer[3] == 0


def test_a_read_is_one_request_and_an_object_has_its_type(bucket, relay):
    storage.create(f"{bucket}/a.png", b"a", bucket)
    relay.requests.clear()
    assert storage.read(f"{bucket}/a.png") == b"a"
    assert len(relay.requests) == 1
    assert storage.store_of(bucket).filesystem.info(f"{bucket}/a.png")["ContentType"] == "image/png"


def test_a_long_listing_goes_on_by_folder_and_holds_each_object_once(bucket, monkeypatch):
    names = [f"{folder}{n}" for folder in ("", "a/", "a-b/", "c/d/") for n in range(4)]
    for name in names:
        storage.replace(f"{bucket}/{name}", b"a")
    store = storage.store_of(bucket)
    call = store._call
    monkeypatch.setattr(store, "_call", lambda *args, **keys: call(*args, MaxKeys=3, **keys))
    assert sorted(storage.uris(bucket)) == sorted(f"{bucket}/{name}" for name in names)


def test_a_store_that_ignores_the_condition_is_found_out(bucket, monkeypatch):
    root, store = Root(bucket), storage.store_of(bucket)
    root.require_safe_writes()
    put = store._put
    monkeypatch.setattr(store, "_put", lambda uri, data, **condition: put(uri, data))
    with pytest.raises(OSError, match="ignores If-None-Match"):
        root.require_safe_writes()


def test_a_public_bucket_is_read_without_credentials():
    class Public(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(403 if "Authorization" in self.headers else 200)
            self.send_header("Content-Length", "6")
            self.end_headers()
            self.wfile.write(b"public")

    with HTTPServer(("127.0.0.1", 0), Public) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
        environment |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        script = "from stylegrid_manifests import storage; print(storage.read('s3://open/a'))"
        assert "b'public'" in shell(sys.executable, "-c", script, env=environment).stdout
        server.shutdown()
