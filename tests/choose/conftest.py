"""A real Chromium, and the roots that the gallery's tests share."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from stylegrid_manifests import storage
from tests.choose.browsing import (
    HOSTILE,
    new_page,
    rendered,
)
from tests.helpers import file_of, photo, quick_job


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
    expect.set_options(timeout=20_000)
    with new_page(browser) as page:
        yield page


@pytest.fixture(scope="session")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    grid = {"alpha": [0.5, 0.75, 1], "beta": {"upper": [0.5, 1]}, "keep_colour": [0, 1]}
    keys = quick_job(folder, 1, 2, grid=grid)
    storage.replace(f"{keys['content']}/{HOSTILE}/script>.png", file_of(photo(1)))
    storage.replace(f"{keys['content']}/<b>empty.png", b"")
    rendered(keys)
    return folder / "out"


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """12 contents by 11 styles, each content at an alpha of its own."""
    folder = tmp_path_factory.mktemp("drawn")
    rendered(quick_job(folder, 12, 11, grid={"alpha": {"between": [0.5, 1]}, "stroke": 2}))
    return folder / "out"


@pytest.fixture
def uploaded(output, bucket):
    for uri in storage.uris(str(output)):
        if "/gallery/" not in uri.removeprefix(str(output)):
            storage.replace(bucket + uri.removeprefix(str(output)), storage.read(uri))
    return bucket


@pytest.fixture
def copy(output, tmp_path):
    """The root with its inputs, for a test that changes them."""
    return shutil.copytree(output.parent, tmp_path / "copy") / "out"


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    """Copies of one root would share the stars that are kept there."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
