"""Real Chromium on a real server."""

import os
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import Page, expect, sync_playwright

DESK, PHONE = {"width": 1280, "height": 860}, {"width": 390, "height": 800}
JOB_MS = 240_000
"""For a job to end, with its environments still to build."""
# axe is loaded once for a page, and only what is serious comes back: its whole report costs more than its checks.
_SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .flatMap(({id, nodes}) => nodes.map(({html}) => [id, html]))"""
_QUIET = ("disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync")


@contextmanager
def chromium(program):
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        flags = [f"--{flag}" for flag in (*_QUIET, "no-proxy-server")]
        yield playwright.chromium.launch(executable_path=program, args=flags, chromium_sandbox=not root)


@dataclass
class Visitor:
    page: Page
    url: str
    complaints: list[str] = field(default_factory=list)
    """Console errors, uncaught exceptions, dialogs, and requests to other hosts."""

    def __post_init__(self):
        def console(message):
            # Chromium logs the status of a page that refuses something, as these pages do on purpose.
            refusal = "status of 4" in message.text and message.location["url"] == self._navigated
            if message.type in ("error", "warning") and not refusal:
                self.complaints.append(message.text)

        def request(sent):
            self._navigated = sent.url.partition("#")[0] if sent.is_navigation_request() else self._navigated
            if not sent.url.startswith(self.url):
                self.complaints.append(f"a request to {sent.url}")

        self._navigated = None
        self.page.emulate_media(reduced_motion="reduce")  # Without a GPU, a spinner keeps a core busy.
        self.page.on("console", console)
        self.page.on("request", request)
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.complaints.append("a dialog"), dialog.dismiss()))

    def sign_in(self, token):
        self.page.goto(self.url)
        self.page.get_by_label("Token").fill(token)
        self.press("Sign in")
        expect(self.page.get_by_role("heading", name="Dashboard")).to_be_visible()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, *names):
        for name in names:
            self.page.get_by_role("link", name=name).first.click()

    def unfold(self, name):
        self.page.locator("summary", has_text=name).first.click()

    def fill(self, **values):
        for label, value in values.items():
            self.page.get_by_label(label.replace("_", " "), exact=True).locator("visible=true").fill(str(value))

    def sees(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text, timeout=20_000, use_inner_text=True)

    def awaits(self, text):
        """On the page of a campaign, once that has ended."""
        self.page.wait_for_url("**/campaigns/*")
        self.page.locator("main:not([data-refresh]), .offline:visible").first.wait_for(timeout=JOB_MS)
        self.sees(text)

    def start(self):
        self.press("Check and show the cost")
        self.press("Reserve and start")

    def download(self, name, folder):
        with self.page.expect_download() as waiting:
            self.page.get_by_text(name, exact=True).click()
        waiting.value.save_as(path := folder / waiting.value.suggested_filename)
        return path

    def inspect(self, name, *, everywhere=False):
        """No serious axe finding, and nothing too wide. REPROOF_TEST_SCREENSHOTS may name a folder for pictures."""
        folder = os.environ.get("REPROOF_TEST_SCREENSHOTS")
        self.page.wait_for_load_state()
        self.page.evaluate(AXE_SCRIPT)
        for view, size, scheme in (("phone", PHONE, "light"), ("dark", DESK, "dark"), ("light", DESK, "light")):
            if view == "dark" and not (folder or everywhere):
                continue  # It is as wide as the light one.
            self.page.set_viewport_size(size)
            self.page.emulate_media(color_scheme=scheme)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"], f"{name} is too wide"
            if folder:
                self.page.screenshot(path=Path(folder, f"{name}-{view}.png"), full_page=True)
            if everywhere or view == "light":
                assert self.page.evaluate(_SERIOUS) == [], (name, view)
