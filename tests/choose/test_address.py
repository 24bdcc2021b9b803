"""Bookmarks, Reload and Back."""

import pytest
from playwright.sync_api import expect

from stylegrid.choose import gallery
from stylegrid_manifests import storage
from tests.choose.browsing import LAPTOP, rendered, show
from tests.helpers import file_of, photo, quick_job


def test_the_view_survives_a_reload_and_back_closes_the_picture(page, output):
    show(page, output, "All")
    page.get_by_label("filter alpha").select_option("1")
    page.locator("figure").nth(3).click()
    source = page.locator("#after").get_attribute("src")
    page.reload()
    expect(page.locator("#after")).to_have_attribute("src", source)
    page.go_back()
    expect(page.locator("#viewer")).not_to_be_visible()
    expect(page.locator("figure")).to_have_count(16)


def test_a_bookmark_shows_the_same_values_after_the_root_gains_others(page, tmp_path):
    def sources():
        return page.locator("figure > img").evaluate_all("all => all.map(image => image.src)")

    keys = quick_job(tmp_path, 2, 2, grid={"alpha": [0.5, 0.75, 1]})
    rendered(keys)
    show(page, tmp_path / "out", "All")
    page.get_by_label("filter alpha").select_option("1")
    page.get_by_label("filter content").select_option("p1.png")
    bookmarks = {page.url: sources()}
    page.get_by_role("button", name="Grid").click()
    bookmarks[page.url] = sources()
    page.locator(".swatches").get_by_title("p1.png").first.click()
    bookmarks[page.url] = sources()
    storage.replace(f"{keys['content']}/a.png", file_of(photo(2)))
    rendered(keys | {"grid": keys["grid"] | {"alpha": [0.25, 0.5, 0.75, 1]}})
    # The filters show just what they did. Each table has one more column, of the new alpha.
    for (address, before), added in zip(bookmarks.items(), (0, 2, 2), strict=True):
        page.goto("about:blank")
        page.goto(address)
        expect(page.locator("figure")).to_have_count(len(before) + added)
        assert set(before) <= set(sources())


def test_a_value_that_is_gone_shows_no_other_and_nonsense_does_no_harm(page, output):
    nonsense = "pages.wall=x&__proto__.a=1&from=1&order=like&viewed=z&chosen.alpha=9&across=y"
    page.goto(f"{(output / gallery.PAGE).as_uri()}#tab=All&filters.alpha=0.6&{nonsense}")
    expect(page.locator("main")).to_have_text("No picture matches.")
    page.get_by_label("filter alpha").select_option("any")
    expect(page.locator("figure")).to_have_count(48)
    assert page.evaluate("({}).a") is None


@pytest.mark.parametrize("tab", ["All", "Grid"])
def test_reload_and_back_keep_the_scrolled_place(page, drawn, tab):
    page.set_viewport_size(LAPTOP | {"height": 400})
    show(page, drawn, tab)
    tile = page.locator("figure").nth(100)
    tile.scroll_into_view_if_needed()
    top = tile.bounding_box()["y"]
    page.reload()
    assert tile.bounding_box()["y"] == pytest.approx(top, abs=2)
    page.get_by_role("button", name="Picks").click()
    assert page.evaluate("main.scrollTop") == 0
    page.go_back()
    assert tile.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_back_after_closing_a_picture_leaves_the_list(page, drawn):
    show(page, drawn, "All")
    page.get_by_role("button", name="All").click()
    page.locator("figure").last.click()
    for key in ("ArrowRight", "Escape"):
        page.keyboard.press(key)
    expect(page.locator(".pager").first).to_contain_text("121–132")
    expect(page.locator("figure").first).to_be_focused()
    page.go_back()
    expect(page.locator("nav [aria-pressed=true]")).to_have_text("Picks")
