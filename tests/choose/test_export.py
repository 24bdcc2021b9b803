"""A gallery that is sent to someone, and the stars that come back."""

import hashlib
import re
import threading
import time
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from PIL import ExifTags, Image
from playwright.sync_api import expect

from stylegrid.choose import stars
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.choose.browsing import downloaded, every_image_shows, rendered, show, star
from tests.helpers import command, file_of, opened, painting, photo, quick_job, rows_of, tiny_model

SECRET = "zq-secret"


def files_in(folder):
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def starred(root):
    return stars.starred_ids(stars.StarFiles(open_root(str(root))).read())


def private_job(folder):
    """Every folder, the model's file, a failure and the inputs' metadata have the secret."""
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = SECRET
    tagged = {"exif": exif, "comment": SECRET, "xmp": SECRET.encode()}
    files = {
        f"photos/{SECRET}/portrait.jpg": file_of(photo(0), "JPEG", **tagged),
        f"photos/{SECRET}-broken.jpg": b"",
        f"paintings/{SECRET}/harvest.jpg": file_of(painting(0), "JPEG", **tagged),
        f"{SECRET}.safetensors": storage.read(tiny_model()),
    }
    files["paintings/portrait-as-style.jpg"] = files[f"photos/{SECRET}/portrait.jpg"]
    for name, data in files.items():
        storage.replace(f"{folder}/{name}", data)
    keys = {"model": f"{folder}/{SECRET}.safetensors", "output": f"{folder}/{SECRET}-out"}
    rendered(keys := quick_job(folder, 0, 0, grid={"alpha": [0, 1]}, **keys))
    return keys["output"], [hashlib.md5(data).hexdigest() for data in files.values()]


def test_no_byte_of_an_export_says_where_it_came_from(page, place, tmp_path):
    root, digests = private_job(f"{place}/{SECRET}")
    # Another program may have tagged a picture, or a thumbnail, since the run.
    row = next(row for row in rows_of(root) if row["alpha"])
    for path in (row["path"], f"gallery/thumbnails/{row['id']}.jpg"):
        storage.replace(f"{root}/{path}", file_of(photo(1), "JPEG", comment=SECRET))
    before = set(storage.walk(root))
    secrets = [SECRET, place.split("/")[-2], place, "s3://", row["run"], *digests]
    for options, pictures, inputs, more in (([], 2, 1, ["portrait"]), (["--photos"], 4, 3, [])):
        folder = tmp_path / f"sent{len(options)}"
        assert command("gallery", root, "--export", folder, *options).exit_code == 0
        files = files_in(folder)
        for name, data in files.items():
            assert not [x for x in secrets + more if x.encode() in name.encode() + data], name
            if name.endswith(".jpg"):
                assert [marker for marker, _ in opened(folder / name).applist] == ["APP0"]
        kinds = Counter(name.partition("/")[0] for name in files)
        assert kinds == Counter(["index.html", "stars.css"]) + Counter(
            pictures=pictures, thumbnails=pictures, inputs=inputs
        )
        page.goto((folder / "index.html").as_uri())
        expect(page.locator("nav button")).to_have_text(["Grid", "All", "Starred"])
        assert every_image_shows(page) > pictures
        page.locator("figure").first.click()
        expect(page.locator("#facts")).to_contain_text("portrait.jpg" if options else "Photo 1")
        expect(page.locator("main")).to_contain_text("harvest.jpg")
        expect(page.locator("#before")).to_be_visible(visible=bool(options))
        expect(page.locator("#facts")).not_to_contain_text("stylegrid")
    assert set(storage.walk(root)) == before


def test_the_receiver_stars_on_a_static_host_and_undoes_no_star(page, copy, tmp_path):
    ours = sorted(row["id"] for row in rows_of(copy))[:3]
    stars.StarFiles(open_root(str(copy))).add(dict.fromkeys(ours, (1, 1)))
    for name, options in (("short", ["--starred"]), ("all", [])):
        assert command("gallery", copy, "--export", tmp_path / name, *options).exit_code == 0
    assert sorted(path.stem for path in (tmp_path / "short/pictures").iterdir()) == ours
    theirs = next(row["id"] for row in rows_of(copy) if row["id"] not in ours)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        for id_, presses in ((ours[0], (0, 0)), (theirs, (0,))):
            page.goto(f"http://127.0.0.1:{host.server_port}/all/#words={id_}&tab=All")
            expect(page.locator("figure:not(.starred)")).to_have_count(1)
            star(page, *presses)
        assert every_image_shows(page) > 1
        expect(page.get_by_role("alert")).to_be_hidden()
        downloaded(page, "Save stars").save_as(tmp_path / "theirs.css")
        host.shutdown()
    merged = command("gallery", copy, "--merge-stars", tmp_path / "theirs.css")
    assert merged.stdout.split() == [theirs]
    show(page, copy, "Starred")
    expect(page.locator("figure")).to_have_count(4)
    assert starred(copy) == {*ours, theirs}


def test_only_the_ids_of_the_roots_pictures_are_taken_from_a_received_file(page, copy, tmp_path):
    id_, file = rows_of(copy)[0]["id"], tmp_path / "theirs.css"
    attack = '"; } body { display: none } </style><script>alert(1)</script>'
    file.write_bytes(f"{attack} {id_}:1:{'9' * 15} {'0' * 20}:1:5".encode() + b"\xff")
    merged = command("gallery", copy, "--merge-stars", file)
    assert "Left out 1 star " in merged.stderr
    kept = (copy / stars.PATH).read_text()
    when = re.fullmatch(rf':root {{ --stars: "{id_}:1:(\d+)"; }}\n', kept)[1]
    assert int(when) <= time.time() * 1000
    show(page, copy, "Starred")
    star(page, 0)
    page.reload()
    expect(page.locator("main")).to_contain_text("Nothing is starred")


def test_what_cannot_be_exported_or_merged_is_refused_and_changes_nothing(copy, tmp_path):
    (tmp_path / "other.css").write_text(f"{'0' * 20}:1:5")
    with open(tmp_path / "huge.css", "wb") as huge:
        huge.truncate(stars.MAX_BYTES + 1)
    before = sorted(tmp_path.rglob("*"))
    for options, reason in (
        (["--export", copy], "is in use"),
        (["--export", tmp_path / "other.css"], "is in use"),
        (["--export", tmp_path / "other.css/sent"], "Not a directory"),
        (["--export", "s3://tests/sent"], "a folder on disk"),
        (["--export", tmp_path / "sent", "--starred"], "has no stars"),
        (["--export", tmp_path / "sent", "--serve"], "only one of"),
        (["--photos"], "go with --export"),
        (["--merge-stars", tmp_path / "other.css"], "stars no picture"),
        (["--merge-stars", tmp_path / "huge.css"], "over the limit"),
        (["--merge-stars", tmp_path], "no file"),
    ):
        result = command("gallery", copy, *options)
        assert result.exit_code == 2 and reason in result.output
    assert sorted(tmp_path.rglob("*")) == before


def test_an_export_that_fails_leaves_nothing_to_send(copy, tmp_path):
    (copy / rows_of(copy)[0]["path"]).write_bytes(b"damaged")
    assert command("gallery", copy, "--export", tmp_path / "sent").exit_code == 1
    assert not list((tmp_path / "sent").iterdir())
