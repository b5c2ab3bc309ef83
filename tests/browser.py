"""Headless Chromium, driven over WebDriver. It can reach loopback alone."""

import base64
import contextlib
import json
import os
import shutil
import subprocess

import pytest

from clips import free_port, request, wait_for

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
ESCAPE = "\ue00c"


class Browser:
    def __init__(self, port):
        self._port, self._session = port, "/session"
        flags = [*FLAGS, "--no-sandbox"] if os.geteuid() == 0 else FLAGS
        options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        self._session += "/" + self._send("", {"capabilities": {"alwaysMatch": options}})["sessionId"]

    def _send(self, path, body=None, method="POST"):
        status, reply, _ = request(
            self._port,
            method,
            self._session + path,
            None if body is None else json.dumps(body),
            Content_Type="application/json",
        )
        assert status == 200, reply
        return json.loads(reply)["value"]

    def devtools(self, command, **parameters):
        return self._send("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def open(self, address, width=1280, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.devtools("Emulation.setDeviceMetricsOverride", **metrics)
        self._send("/url", {"url": "about:blank"})
        self._send("/url", {"url": address})

    def value(self, expression):
        """In the expression, $ finds one element and $$ a list of those that are shown."""
        script = (
            "const $ = (selector) => document.querySelector(selector);"
            "const $$ = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.offsetParent);"
            f"return {expression}"
        )
        return self._send("/execute/sync", {"script": script, "args": []})

    def _element(self, selector):
        (identifier,) = self._send("/element", {"using": "css selector", "value": selector}).values()
        return f"/element/{identifier}"

    def click(self, selector):
        self._send(f"{self._element(selector)}/click", {})

    def type(self, selector, text):
        self._send(f"{self._element(selector)}/value", {"text": text})

    def press(self, key):
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self._send("/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]})

    def set(self, selector, value):
        """For a slider, a menu or a date."""
        events = "['input', 'change'].map((kind) => node.dispatchEvent(new Event(kind)))"
        self.value(f"[$({json.dumps(selector)})].map((node) => (node.value = {json.dumps(value)}, {events}))")

    def texts(self, selector):
        return self.value(f"$$({json.dumps(selector)}).map((node) => node.textContent)")

    def back(self):
        self._send("/back", {})

    def limit_link(self, bytes_per_s):
        """-1 lifts the limit."""
        self.devtools("Network.enable")
        limits = {"latency": 0, "downloadThroughput": bytes_per_s, "uploadThroughput": -1}
        self.devtools("Network.emulateNetworkConditions", offline=False, **limits)

    def download(self, selector, folder):
        """Click it, and give the file that this saves in an empty folder."""
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        self.click(selector)
        (path,) = wait_for(lambda: [path for path in folder.glob("[!.]*") if path.suffix != ".crdownload"])
        return path

    def screenshot(self):
        return base64.b64decode(self._send("/screenshot", method="GET"))

    def close(self):
        self._send("", method="DELETE")


@contextlib.contextmanager
def chromium():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
    port = free_port()
    with subprocess.Popen(["chromedriver", f"--port={port}"], stdout=subprocess.DEVNULL) as driver:
        try:
            wait_for(lambda: request(port, "GET", "/status"))
            with contextlib.closing(Browser(port)) as browser:
                yield browser
        finally:
            driver.kill()
