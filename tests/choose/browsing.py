"""What the gallery's tests do in the browser."""

import threading
from contextlib import contextmanager

import pytest

import stylegrid
from stylegrid.choose import gallery
from stylegrid.choose.serving import gallery_server
from stylegrid.plan.roots import open_root

HOSTILE = "a <img src=x onerror=alert(1)> {{7*7}} 'é' #1 50%<"
PHONE, LAPTOP = {"width": 360, "height": 800}, {"width": 1280, "height": 800}
both_widths = pytest.mark.parametrize("size", [PHONE, LAPTOP], ids=["phone", "laptop"])


@contextmanager
def new_page(browser):
    """In a profile of its own, which has no stars."""
    context, problems = browser.new_context(viewport=LAPTOP), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("dialog", problems.append)
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    context.on("request", lambda request: request.url.startswith(local) or problems.append(request))
    yield context.new_page()
    context.close()
    assert not problems


def rendered(keys):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stylegrid.cluster.is_given", lambda: False)
        patch.setattr("stylegrid.execute.driver.SMALL_JOB", 1000)
        stylegrid.run(keys)


def show(page, output, tab=None):
    page.goto((output / gallery.PAGE).as_uri())
    if tab:
        page.get_by_role("button", name=tab).first.click()


def every_image_shows(page):
    page.wait_for_load_state()
    return page.evaluate(
        "Promise.all([...document.querySelectorAll('main img, aside img')]"
        ".map(i => { i.loading = 'eager'; return i.decode() })).then(all => all.length)"
    )


def star(page, *numbers):
    for number in numbers:
        page.locator("figure").nth(number).focus()
        page.keyboard.press("s")


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value


@contextmanager
def served(uri):
    server, address = gallery_server(open_root(uri))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        yield address
        server.shutdown()
