"""Debian's headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import io
import json
import os
import select
import subprocess

import numpy as np
from PIL import Image

# It reads commands from descriptor 3, and answers on 4.
COMMAND = (
    'exec chromium-headless-shell --remote-debugging-pipe --user-data-dir="$0" --no-sandbox'
    " --disable-gpu --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND'"
    " --force-color-profile=srgb 3<&0 4>&1 </dev/null >/dev/null 2>&1"
)
SHIFT = 8


class Browser:
    def __init__(self, profile):
        self.process = subprocess.Popen(
            ["sh", "-c", COMMAND, profile], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.unread, self.calls, self.events, self.session = b"", 0, [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Runtime", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()  # which ends it
        self.process.wait(60)
        self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium is silent"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "chromium-headless-shell has ended, or is not installed"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "result" in answer, answer
        return answer["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, width=800, height=600, density=1, touch=False):
        size = {"width": width, "height": height, "deviceScaleFactor": density}
        self.call("Emulation.setDeviceMetricsOverride", **size, mobile=touch)
        self.call("Emulation.setTouchEmulationEnabled", enabled=touch, maxTouchPoints=2)
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.receive()

    def __call__(self, expression):
        """Its value once the page has handled all input, and been drawn."""
        late = f"new Promise(requestAnimationFrame).then(() => {expression})"
        answer = self.call(
            "Runtime.evaluate", expression=late, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def box(self, selector):
        """Left, top, width and height."""
        box = self(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")
        return np.array([box["x"], box["y"], box["width"], box["height"]])

    def centre(self, selector):
        box = self.box(selector)
        return box[:2] + box[2:] / 2

    def screenshot(self):
        data = base64.b64decode(self.call("Page.captureScreenshot")["data"])
        return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))

    def mouse(self, kind, point, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **more)

    def drag(self, start, end, clicks=1):
        self.mouse("mousePressed", start, button="left", clickCount=clicks)
        self.mouse("mouseMoved", end, button="left", buttons=1)
        self.mouse("mouseReleased", end, button="left", clickCount=clicks)

    def click(self, selector):
        self.drag(*[self.centre(selector)] * 2)

    def swipe(self, starts, ends):
        for kind, points in ("touchStart", starts), ("touchMove", ends), ("touchEnd", []):
            fingers = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
            self.call("Input.dispatchTouchEvent", type=kind, touchPoints=fingers)

    def press(self, *keys, modifiers=0):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=modifiers)
