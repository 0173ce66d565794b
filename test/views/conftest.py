import shutil

import pytest
from memory.diary import Diary
from views.home import furnish, serving

from egomem_ros.cli.main import main

SIZES = {
    "laptop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True},
}


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    with Diary(file := tmp_path_factory.mktemp("home") / "memory.db") as diary:
        furnish(diary)
    return file


@pytest.fixture(scope="package")
def live(home):
    with serving("--memory", home) as address:
        yield address


@pytest.fixture(scope="package")
def report(home):
    file = home.with_name("report.html")
    assert main(["report", str(file), "--memory", str(home)]) == 0
    return file.as_uri()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("needs Chromium on PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield driver.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page. It must raise no error, and ask nothing of another origin."""
    pages, faults = [], []

    def open_page(address, size="laptop", **options):
        pages.append(page := browser.new_page(**SIZES[size], **options))
        own = "data:", "blob:", address.partition("#")[0]
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
