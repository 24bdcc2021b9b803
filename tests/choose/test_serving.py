"""`gallery --serve`."""

import threading
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from stylegrid.choose import gallery, stars
from stylegrid.choose.serving import Site
from stylegrid_manifests import storage
from tests.choose.browsing import every_image_shows, new_page, rendered, served, star
from tests.helpers import file_of, photo, quick_job
from tests.servers import wait_for


@pytest.mark.parametrize("writable", [True, False])
def test_a_served_root_needs_no_write_access_and_keeps_stars_over_a_restart(
    browser, uploaded, relay, writable
):
    relay.answer = None if writable else (b"PUT", 403, "AccessDenied", 10**6)
    with served(uploaded) as address, new_page(browser) as page:
        page.goto(address)
        assert every_image_shows(page) > 6
        with page.expect_response(lambda response: response.request.method == "POST"):
            star(page, 0 if writable else 1)
    with served(uploaded) as address, new_page(browser) as page:
        page.goto(address)
        expect(page.locator("figure").nth(0 if writable else 1)).to_have_class("starred")
        page.get_by_role("button", name="Starred").click()
        place = "saved in this folder" if writable else "saved on this computer"
        expect(page.locator("#whereabouts")).to_contain_text(place)
    assert bool(storage.find(f"{uploaded}/gallery/stars.css")) == writable


def test_the_server_gives_only_the_gallery_and_explains_expired_credentials(page, uploaded, relay):
    with served(uploaded) as address:
        base = address.removesuffix(gallery.PAGE)
        urllib.request.urlopen(address).close()
        for wrong in (
            f"{base[:-2]}/{gallery.PAGE}",
            f"{base}manifest/00000000.parquet",
            f"{base}images/%2e%2e/%2e%2e/a.png",
        ):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(wrong)
        page.goto(f"{address}#tab=Failures")
        relay.answer = (b"GET", 400, "ExpiredToken", 10**6)
        page.get_by_role("button", name="Picks").click()
        expect(page.get_by_role("alert")).to_contain_text("credentials may have expired")
        page.reload()
        expect(page.locator("body")).to_contain_text("credentials may have expired")


def test_stars_that_the_server_did_not_take_are_not_called_saved(page, copy):
    with served(str(copy)) as address:
        page.goto(address)
        page.route("**/stars.css", lambda route: route.abort())
        star(page, 0)
        expect(page.get_by_role("alert")).to_contain_text("did not take")
        page.get_by_role("button", name="Starred").click()
        expect(page.locator("#whereabouts")).to_contain_text("only in this browser")
        page.unroute("**/stars.css")
        page.reload()
        expect(page.locator("#whereabouts")).to_contain_text("saved in this folder")
    assert len(stars.parse((copy / stars.PATH).read_bytes())) == 1


def test_a_reload_shows_new_pictures_and_drops_mended_failures(page, tmp_path):
    keys = quick_job(tmp_path, 1, layout="mirror")
    storage.replace(f"{keys['content']}/p1.png", b"")
    rendered(keys)
    with served(keys["output"]) as address:
        page.goto(f"{address}#tab=All")
        expect(page.get_by_role("button", name="Failures")).to_have_text("Failures1")
        storage.replace(f"{keys['content']}/p1.png", file_of(photo(1)))
        rendered(keys)
        page.reload()
        expect(page.locator("figure")).to_have_count(2)
        expect(page.get_by_role("button", name="Failures")).to_have_text("Failures")
        assert every_image_shows(page) >= 2


def test_a_cancelled_request_prints_nothing(page, output, monkeypatch, capfd):
    asked, get = list[threading.Thread](), Site.get

    def get_once_cancelled(site, path):
        if path != "large":
            return get(site, path)
        asked.append(threading.current_thread())
        cancelled.wait()
        return 200, "image/png", bytes(2**25)  # more than a socket's buffer takes

    cancelled = threading.Event()
    monkeypatch.setattr(Site, "get", get_once_cancelled)
    with served(str(output)) as address:
        page.goto(f"{address}#tab=Failures")
        page.evaluate("ask = new AbortController(); void fetch('../large', ask).catch(String)")
        wait_for(lambda: asked)
        page.evaluate("ask.abort()")
        cancelled.set()
        asked[0].join()
    assert "Traceback" not in capfd.readouterr().err
