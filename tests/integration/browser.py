"""Debian's Chromium, headless, for the pages."""

import os
import shutil
import tempfile
from contextlib import contextmanager

from harness import missing

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1400,900",
]


class Browser:
    """Elements are found by a CSS selector and, optionally, by how their text starts."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, path, state=""):
        address = path.resolve().as_uri()
        if self.driver.current_url.startswith(address):  # it would not be loaded again
            self.driver.get("about:blank")
        self.driver.get(f"{address}#{state}")

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def back(self):
        self.driver.back()
        self.settle()

    def press(self, *names):
        """Keys by Selenium's names, such as ARROW_DOWN, to whatever has the focus."""
        from selenium.webdriver import ActionChains, Keys

        keys = (getattr(Keys, name, name) for name in names)
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        return self.evaluate("document.activeElement.textContent")

    @contextmanager
    def device(self, width, touch=False):
        send = self.driver.execute_cdp_cmd
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": touch}
        send("Emulation.setDeviceMetricsOverride", metrics)
        send("Emulation.setTouchEmulationEnabled", {"enabled": touch})
        try:
            yield
        finally:
            send("Emulation.setTouchEmulationEnabled", {"enabled": False})
            send("Emulation.clearDeviceMetricsOverride", {})

    def tap(self, selector, start=""):
        box = self.evaluate("arguments[0].getBoundingClientRect()", self.find(selector, start))
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind, points in ("touchStart", [point]), ("touchEnd", []):
            event = {"type": kind, "touchPoints": points}
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression):
        """The values of an expression in `item`."""
        items = "[...document.querySelectorAll(arguments[0])]"
        return self.evaluate(f"{items}.map((item) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "item.textContent")

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def rows(self, selector):
        return self.each(
            f"{selector} tr:has(td)", "[...item.cells].map((cell) => cell.textContent)"
        )

    def find(self, selector, start=""):
        found = self.each(selector, "[item, item.textContent]")
        return next(element for element, text in found if text.startswith(start))

    def click(self, selector, start=""):
        self.find(selector, start).click()

    def hover(self, selector, start=""):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver, duration=0).move_to_element(self.find(selector, start)).perform()

    def errors(self):
        """Those of scripts, and of anything that a page tried to load, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


@contextmanager
def chromium():
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        missing("python3-selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or missing("chromium")
    service = Service(shutil.which("chromedriver") or missing("chromium-driver"))
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for flag in [*FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        with webdriver.Chrome(service=service, options=options) as driver:
            yield Browser(driver)
