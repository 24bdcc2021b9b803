"""The gallery in a real Chromium, on a phone's width and a laptop's."""

import re
import shutil

from PIL import Image
from playwright.sync_api import expect

from stylegrid.choose import gallery
from stylegrid.choose.catalogue import Catalogue
from stylegrid.config import load as specs
from stylegrid.plan.roots import open_root
from stylegrid_manifests import storage
from tests.choose.browsing import (
    HOSTILE,
    LAPTOP,
    PHONE,
    both_widths,
    downloaded,
    every_image_shows,
    new_page,
    rendered,
    show,
    star,
)
from tests.helpers import command, file_of, opened, photo, quick_job, rows_of, shell, worst
from tests.servers import REPOSITORY


def test_the_grid_has_two_axes_and_sliders_for_the_rest(page, output):
    show(page, output, "Grid")
    expect(page.locator("figure")).to_have_count(6)
    expect(page.locator(".row")).to_have_text(["α0.5", "α0.75", "α1"])
    assert every_image_shows(page) > 6
    before = page.locator("figure img").first.get_attribute("src")
    page.get_by_label("keep_colour", exact=True).press("ArrowRight")
    assert page.locator("figure img").first.get_attribute("src") != before
    expect(page.get_by_label("keep_colour", exact=True)).to_be_focused()
    page.get_by_label("across").select_option("content")
    expect(page.locator(".column").first).to_have_text(f"{HOSTILE}/script>.png")


def test_keys_work_after_a_click_on_a_slider(page, output):
    show(page, output, "Grid")
    page.get_by_label("keep_colour", exact=True).click()
    expect(page.get_by_label("keep_colour", exact=True)).not_to_be_focused()
    for key in ("ArrowRight", "s"):
        page.keyboard.press(key)
    expect(page.locator("figure.starred")).to_have_count(1)


def test_filters_and_failures(page, output):
    show(page, output)
    page.keyboard.press("2")
    expect(page.locator("figure")).to_have_count(48)
    page.get_by_label("filter alpha").select_option("1")
    page.get_by_placeholder("File name or id").press_sequentially("p0 s1")
    expect(page.locator("figure")).to_have_count(4)
    page.get_by_role("button", name="Failures").click()
    expect(page.locator("td")).to_have_text(
        [f"{output.parent}/photos/<b>empty.png", "the file is empty", "24"]
    )


def test_it_opens_on_its_picks_sorts_by_score_and_finds_more_like_one(page, output):
    show(page, output)
    expect(page.locator("nav [aria-pressed=true]")).to_have_text("Picks")
    page.locator("figure").first.click()
    source = page.locator("figure img").first.get_attribute("src")
    page.get_by_role("button", name="More like this").click()
    assert page.locator("figure > img").first.get_attribute("src") == source
    expect(page.locator("figure")).to_have_count(48)
    page.get_by_label("order").select_option("subject kept, least first")
    captions = page.locator("figcaption span").all_inner_texts()
    scores = [int(text.partition("subject kept ")[2].partition("%")[0]) for text in captions]
    assert scores == sorted(scores) and scores[0] < scores[-1]


def test_pictures_starred_by_keyboard_download_as_a_spec_for_exactly_those(page, output, tmp_path):
    show(page, output, "Grid")
    for key in ("ArrowRight", "s", "ArrowDown", "Enter", "ArrowRight", "s", "b"):
        page.keyboard.press(key)
    expect(page.locator("#wipe")).to_have_value("100")
    both = "Promise.all([before.decode(), after.decode()]).then(() => after.naturalWidth)"
    assert page.evaluate(both) == 64
    show(page, output, "Starred")
    downloaded(page, "Spec as previewed").save_as(tmp_path / "starred.yaml")
    assert command("run", tmp_path / "starred.yaml").exit_code == 0
    rows = rows_of(tmp_path / "starred")
    assert sorted((row["alpha"], dict(row["beta"])["upper"]) for row in rows) == [
        (0.5, 0.5),
        (0.75, 1),
    ]
    assert all(
        worst(opened(tmp_path / "starred" / row["path"]), opened(output / row["path"])) <= 1
        for row in rows
    )


def test_two_tabs_keep_each_others_stars_and_an_empty_list_offers_no_spec(page, output):
    other = page.context.new_page()
    for tab, number in ((page, None), (other, None), (page, 0), (other, 1)):
        show(tab, output, "All") if number is None else star(tab, number)
    page.reload()
    page.get_by_role("button", name="Starred").click()
    expect(page.locator("figure")).to_have_count(2)
    star(page, 0, 0)
    expect(page.get_by_role("button", name="Spec for print")).to_have_count(0)
    expect(page.locator("#download")).to_be_disabled()


def test_stars_and_the_print_spec_follow_a_moved_folder_to_a_colleague(
    page, browser, output, tmp_path
):
    show(page, output, "All")
    star(page, 0, 5)
    moved = shutil.copytree(output.parent, tmp_path / "moved é") / "out"
    assert command("gallery", moved).exit_code == 0
    show(page, moved, "Starred")
    downloaded(page, "Save stars").save_as(moved / "gallery/stars.css")
    command("gallery", moved)
    with new_page(browser) as colleague:
        show(colleague, moved)
        spec = specs.load(str(downloaded(colleague, "Download print spec").path()))
    assert (spec.root, spec.size, spec.quality, len(spec.ids)) == (
        str(moved),
        "original",
        "best",
        2,
    )


@both_widths
def test_every_cell_of_a_wide_grid_with_drawn_values_can_be_reached(page, drawn, size):
    page.set_viewport_size(size)
    show(page, drawn, "Grid")
    expect(page.locator("figure")).to_have_count(10 * 12)
    expect(page.locator("figure").first).to_be_in_viewport(ratio=0.9)
    page.locator("figure").nth(9).scroll_into_view_if_needed()
    expect(page.locator(".row").first).to_be_in_viewport(ratio=0.9)
    if size is PHONE:
        page.get_by_text("Options").click()
    expect(page.locator("aside")).to_contain_text("stroke2")
    page.get_by_label("alpha from").fill("0.75")
    page.keyboard.press("Enter")
    strong = sum(row["alpha"] >= 0.75 for row in rows_of(drawn)) // 11
    expect(page.locator("figure")).to_have_count(10 * strong)


@both_widths
def test_the_arrows_and_buttons_go_on_past_a_page(page, drawn, size):
    page.set_viewport_size(size)
    show(page, drawn, "All")
    expect(page.locator(".pager")).to_have_count(2)
    page.locator("figure").last.focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".pager").last).to_contain_text("121–132 of 132")
    page.keyboard.press("Enter")
    source = page.locator("#after").get_attribute("src")
    expect(page.get_by_label("Next picture")).to_be_in_viewport()
    page.get_by_label("Next picture").click()
    expect(page.locator("#after")).not_to_have_attribute("src", source)


def test_a_phone_shows_pictures_and_their_stars_at_once(page, output):
    page.set_viewport_size(PHONE)
    show(page, output)
    expect(page.locator("figure").first).to_be_in_viewport(ratio=1)
    expect(page.locator(".star").first).not_to_have_css("opacity", "0")


def test_masks_and_blends_are_shown_apart_and_explained(page, tmp_path):
    keys = quick_job(tmp_path, 1, 3)
    for folder, angle in (("a", 0), ("b", 90)):
        mask = Image.linear_gradient("L").rotate(angle).resize((64, 48))
        storage.replace(f"{tmp_path}/{folder}/mask.png", file_of(mask))
    content, styles = (
        f"{keys.pop('content')}/p0.png",
        [f"{keys['style']}/s{n}.png" for n in range(3)],
    )
    pairs = [{"content": content, "style": styles[:2], "grid": {"mix": [1, 3]}}] + [
        {
            "content": content,
            "style": styles[0],
            "mask": f"{tmp_path}/{x}/mask.png",
            "outside": styles[2],
        }
        for x in "ab"
    ]
    del keys["style"]
    rendered(keys | {"pairs": pairs})
    show(page, tmp_path / "out", "Grid")
    expect(page.locator("figure")).to_have_count(2)
    seen = set()
    for swatch in page.locator(".swatches button").all():
        swatch.click()
        seen |= {image.get_attribute("src") for image in page.locator("figure > img").all()}
    assert len(seen) == 3
    page.locator("figure").first.click()
    expect(page.locator("#facts")).to_contain_text("25% s0.png, 75% s1.png")
    page.get_by_label("Next picture").click()
    expect(page.locator("#facts")).to_contain_text("outside the mask: s2.png")
    expect(page.locator("#facts").get_by_alt_text("mask: mask.png")).to_be_visible()


def test_a_deleted_picture_leaves_the_page(output, tmp_path):
    copy = shutil.copytree(output, tmp_path / "copy")
    row = rows_of(copy)[0]
    (copy / row["path"]).unlink()
    command("gallery", copy)
    assert row["id"] not in (copy / gallery.PAGE).read_text()
    assert not list(copy.glob(f"gallery/thumbnails/{row['id']}*"))


def test_the_grid_reaches_both_looks_of_an_upgraded_root(page, tmp_path):
    root = shutil.copytree(REPOSITORY / "tests/stored/0.5.0", tmp_path / "old") / "grid"
    before = {row["id"] for row in rows_of(root)}
    assert command("run", f"{root}.yaml", "--set", "edition=latest").exit_code == 0
    (new,) = {row["id"] for row in rows_of(root)} - before
    show(page, root, "Grid")
    expect(page.locator(f"figure > img[src*='{new}']")).to_be_visible()
    page.get_by_label("edition", exact=True).press("ArrowLeft")
    for id_ in before:
        expect(page.locator(f"figure > img[src*='{id_}']")).to_be_visible()


def test_100_000_pictures_are_shown_a_page_at_a_time(page, output):
    catalogue = Catalogue(open_root(str(output)))
    entry = catalogue.entries[0]
    catalogue.entries = [entry._replace(id=f"{n:020x}") for n in range(100_000)]
    (output / "gallery/many.html").write_text(gallery.page(catalogue))
    page.goto((output / "gallery/many.html").as_uri())
    page.keyboard.press("2")
    page.get_by_role("button", name="Next").first.click()
    expect(page.locator("figure")).to_have_count(120)
    expect(page.locator(".pager").first).to_contain_text("121–240 of 100,000")


def test_a_page_that_is_not_ours_is_not_overwritten(output, tmp_path):
    shutil.copytree(output, tmp_path / "copy")
    (tmp_path / "copy" / gallery.PAGE).write_text("mine")
    assert command("gallery", tmp_path / "copy").exit_code == 2
    assert (tmp_path / "copy" / gallery.PAGE).read_text() == "mine"


def test_b_shows_the_photo_under_a_label_and_only_for_that_picture(page, output):
    show(page, output, "All")
    for leave in ("ArrowRight", "Escape"):
        page.locator("figure").first.click()
        page.keyboard.press("b")
        expect(page.locator("#tag")).to_have_css("clip-path", re.compile(r"inset\(0px 0%"))
        page.keyboard.press(leave)
        if leave == "Escape":
            expect(page.locator("figure").first).to_be_focused()
            page.keyboard.press("Enter")
        expect(page.locator("#wipe")).to_have_value("0")
        page.get_by_role("button", name="Close").click()
        expect(page).not_to_have_url(re.compile("viewed"))


def test_both_ends_of_a_drawn_range_can_be_typed(page, drawn):
    show(page, drawn, "All")
    page.get_by_label("alpha from").select_text()
    for key in (*"0.6", "Tab", *"0.9"):
        page.keyboard.press(key)
    expect(page.get_by_label("alpha to")).to_be_focused()
    expect(page.get_by_label("alpha to")).to_have_value("0.9")
    within = sum(0.6 <= row["alpha"] <= 0.9 for row in rows_of(drawn))
    expect(page.locator("figure")).to_have_count(within)


def test_a_phone_shows_a_paintings_whole_name_and_speaks_of_no_keys(page, tmp_path):
    keys, name = quick_job(tmp_path, 2, 2), "van_gogh_painter_on_his_way_to_work_at_tarascon.png"
    (tmp_path / "paintings/s0.png").rename(tmp_path / "paintings" / name)
    rendered(keys)
    page.set_viewport_size(PHONE)
    for tab in ("Grid", "All"):
        show(page, tmp_path / "out", tab)
        label = page.locator("main").get_by_text(name).first
        assert label.evaluate("e => e.clientWidth > 0 && e.scrollWidth <= e.clientWidth")
    page.locator("figure").first.click()
    expect(page.get_by_text("B shows the photo")).to_be_hidden()
    page.set_viewport_size(LAPTOP)
    expect(page.get_by_text("B shows the photo")).to_be_visible()


def test_the_large_view_offers_a_series_whatever_the_root_is_called(page, output, tmp_path):
    root = shutil.copytree(output, tmp_path / 'it\'s $(echo no) `a` "é" \u2028 😀')
    show(page, root, "All")
    page.locator("figure").first.click()
    id_ = re.search(r"viewed=(\w+)", page.url)[1]
    offered = page.locator("#series").text_content()
    words = shell("bash", "-c", f"printf '%s|' {offered}").stdout.split("|")[:-1]
    assert words == ["stylegrid", "again", str(root), id_, "--content", "PHOTOS", "--output", "NEW"]
    downloaded(page, "Download series spec").save_as(tmp_path / "series.yaml")
    storage.replace(f"{tmp_path}/PHOTOS/new.png", file_of(photo(2)))
    assert command("run", tmp_path / "series.yaml").exit_code == 0
    (made,), chosen = rows_of(tmp_path / "series"), {x["id"]: x for x in rows_of(root)}[id_]
    assert made["content_name"] == "new.png"
    assert all(made[key] == chosen[key] for key in ("style_digests", "alpha", "beta"))
