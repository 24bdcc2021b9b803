import os
import shutil
import threading
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

from stylegrid.choose import catalogue, gallery
from stylegrid.choose.serving import gallery_server
from stylegrid.config import load as specs
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.helpers import command, file_of, job, opened, photo, rows_of, shell, spec_file, worst

HOSTILE = "a <img src=x onerror=alert(1)> {{7*7}} 'é' #1 50%<"


@pytest.fixture(scope="module")
def browser():
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    if not program:
        pytest.skip("Chromium is not installed: put it on PATH, or name it in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    context, problems = browser.new_context(), []
    page = context.new_page()
    for event in ("pageerror", "dialog"):
        page.on(event, problems.append)
    page.on(
        "request",
        lambda r: (
            r.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")) or problems.append(r)
        ),
    )
    yield page
    context.close()
    assert not problems


@pytest.fixture(scope="module")
def output(tmp_path_factory, head):
    folder = tmp_path_factory.mktemp("gallery")
    keys = job(
        folder,
        1,
        2,
        grid={"alpha": [0.5, 0.75, 1], "beta": {"upper": [0.5, 1]}, "keep_colour": [0, 1]},
    )
    storage.replace(f"{keys['content']}/{HOSTILE}/script>.png", file_of(photo(1)))
    storage.replace(f"{keys['content']}/<b>empty.png", b"")
    assert shell("stylegrid", "run", spec_file(folder, keys), env=head).returncode == 1
    return folder / "out"


def every_image_shows(page):
    page.wait_for_load_state()
    return page.evaluate(
        "Promise.all([...document.querySelectorAll('main img, aside img')]"
        ".map(i => { i.loading = 'eager'; return i.decode() })).then(all => all.length)"
    )


def test_the_grid_has_two_axes_and_sliders_for_the_rest(page, output):
    page.goto((output / gallery.PAGE).as_uri())
    expect(page.locator("figure")).to_have_count(6)
    expect(page.locator(".row")).to_have_text(["α0.5", "α0.75", "α1"])
    assert every_image_shows(page) > 6
    before = page.locator("figure img").first.get_attribute("src")
    page.get_by_label("keep_colour", exact=True).press("ArrowRight")
    assert page.locator("figure img").first.get_attribute("src") != before
    expect(page.get_by_label("keep_colour", exact=True)).to_be_focused()
    page.get_by_label("across").select_option("content")
    expect(page.locator(".column").first).to_have_text(f"{HOSTILE}/script>.png")


def test_filters_and_failures(page, output):
    page.goto((output / gallery.PAGE).as_uri())
    page.keyboard.press("2")
    expect(page.locator("figure")).to_have_count(48)
    page.get_by_label("filter alpha").select_option("1")
    page.get_by_placeholder("File name or id").press_sequentially("p0 s1")
    expect(page.locator("figure")).to_have_count(4)
    page.get_by_role("button", name="Failures").click()
    expect(page.locator("td")).to_have_text(
        [f"{output.parent}/photos/<b>empty.png", "the file is empty", "24"]
    )


def test_pictures_starred_by_keyboard_download_as_a_spec_for_exactly_those(
    page, output, tmp_path, head
):
    page.goto((output / gallery.PAGE).as_uri())
    for key in ("ArrowRight", "s", "ArrowDown", "Enter", "ArrowRight", "s", "b"):
        page.keyboard.press(key)
    expect(page.locator("#wipe")).to_have_value("100")
    assert (
        page.evaluate(
            "Promise.all([before.decode(), after.decode()]).then(() => after.naturalWidth)"
        )
        == 64
    )
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(tmp_path / "starred.yaml")
    assert shell("stylegrid", "run", tmp_path / "starred.yaml", env=head).returncode == 0
    rows = rows_of(tmp_path / "starred")
    assert sorted((row["alpha"], dict(row["beta"])["upper"]) for row in rows) == [
        (0.5, 0.5),
        (0.75, 1),
    ]
    assert all(
        worst(opened(tmp_path / "starred" / row["path"]), opened(output / row["path"])) <= 1
        for row in rows
    )


def test_the_spec_for_print_asks_for_the_photos_size(page, output):
    page.goto((output / gallery.PAGE).as_uri())
    for key in ("ArrowRight", "s", "3"):
        page.keyboard.press(key)
    with page.expect_download() as download:
        page.get_by_role("button", name="Spec for print").click()
    spec = specs.load(str(download.value.path()))
    assert (spec.size, spec.quality, len(spec.ids)) == ("original", "full", 1)


def test_100_000_pictures_are_shown_a_page_at_a_time(page, output):
    root = open_root(str(output))
    entry = catalogue.entries(root)[0]
    content = entry.inputs.content
    many = [
        entry._replace(inputs=entry.inputs._replace(content=content._replace(name=f"{n}.jpg")))
        for n in range(100_000)
    ]
    (output / "gallery/many.html").write_text(gallery.page(root, many))
    page.goto((output / "gallery/many.html").as_uri())
    page.keyboard.press("2")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("figure")).to_have_count(120)
    expect(page.locator(".pager")).to_contain_text("121–240 of 100,000")


def test_a_private_root_is_served_to_whoever_has_the_address(page, output, bucket):
    for file in storage.walk(str(output)):
        storage.replace(bucket + file.uri.removeprefix(str(output)), storage.read(file.uri))
    server, address = gallery_server(bucket)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    page.goto(address)
    assert every_image_shows(page) > 6
    base = address.removesuffix(gallery.PAGE)
    for wrong in (
        f"{base[:-2]}/{gallery.PAGE}",
        f"{base}manifest/00000000.parquet",
        f"{base}images/%2e%2e/%2e%2e/a.png",
    ):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            urllib.request.urlopen(wrong)
    server.shutdown()


def test_a_page_that_is_not_ours_is_not_overwritten(output, tmp_path):
    shutil.copytree(output, tmp_path / "copy")
    (tmp_path / "copy" / gallery.PAGE).write_text("mine")
    assert command("gallery", tmp_path / "copy").exit_code == 2
    assert (tmp_path / "copy" / gallery.PAGE).read_text() == "mine"
