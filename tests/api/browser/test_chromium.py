"""Neo4j Browser in headless Chromium, as a user meets it."""

import base64
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from support import outside

TIMEOUT = 120_000  # milliseconds
DROP = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(content), c => c.charCodeAt(0))], name));
  const main = document.querySelector('[data-testid=main]');
  main.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}));
}"""


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=outside.program("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = chromium.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(TIMEOUT)
        expect.set_options(timeout=TIMEOUT)
        yield page
        chromium.close()


def drop(page, file):
    page.evaluate(DROP, [file.name, base64.b64encode(file.read_bytes()).decode()])


def test_log_in_run_a_query_and_import_the_library_without_leaving_loopback(
    cli, graph, examples, page, tmp_path
):
    graph.load(examples[2])
    link = cli.json("browser", "class-paths", examples[2], "-p", "class=Cart", "--no-open")
    cli("browser", "--save", tmp_path)
    requested, blocked = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("websocket", lambda socket: requested.append(socket.url))
    page.on("requestfailed", lambda request: request.failure == "csp" and blocked.append(request.url))

    page.goto(link["url"])
    page.get_by_test_id("password").fill(Path(link["password_file"]).read_text().strip())
    page.get_by_test_id("connect").click()
    expect(page.get_by_text("You are connected as user")).to_be_visible()
    page.get_by_test_id("editor-Run").click()
    captions = page.locator("g.node")
    for caption in ("Hash", "Cart"):
        expect(captions.filter(has_text=caption)).to_have_count(1)

    drop(page, tmp_path / "heapgraph.grass")
    expect(captions.filter(has_text="Checkout").locator("circle.b-outline")).to_have_attribute(
        "fill", "#cfe3f7"
    )

    drop(page, tmp_path / "heapgraph-favourites.zip")
    page.get_by_test_id("navigationFavorites").click()
    page.get_by_test_id("expandFolder-heapgraph retainers").click()
    page.get_by_test_id("scriptTitle-top-paths").click()
    page.get_by_test_id("editor-Run").click()
    expect(page.get_by_test_id("frame").first.locator("g.node").filter(has_text="Checkout")).to_have_count(1)

    sent = {
        urlsplit(url)[:2] for url in set(requested) - set(blocked) if not url.startswith(("data:", "blob:"))
    }
    assert sent == {("http", urlsplit(link["url"]).netloc), ("ws", urlsplit(link["uri"]).netloc)}
