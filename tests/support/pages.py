"""Opens files in a real Chromium, and notes all that they try to do."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support import outside

# What must stay text wherever it is shown.
HOSTILE = "\"'`</script></title>]]><img src=x onerror=alert(1)>&amp;|*b* {{7*7}};\x1b[31m\n``# 12"


@contextmanager
def chromium():
    executable = outside.program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, width=1200, **options):
    """Fails if the page asks for another file, shows a dialog or has an error."""
    page = browser.new_page(viewport={"width": width, "height": 900}, **options)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("console", lambda message: events.append(message.text))
    try:
        page.goto(path.as_uri())
        yield page
    finally:
        page.close()
    assert events == [path.as_uri()]
