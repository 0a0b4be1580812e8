"""Loading one page in the browser, waiting for its scripts, and taking a snapshot of what it shows."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from deepresearch.base.errors import RequestFailed
from deepresearch.extract.box_grids import Box
from deepresearch.extract.rendered import STYLES, read_snapshot
from deepresearch.web.browser.devtools import Browser, Message

TICK_SECONDS = 0.1
QUIET_TICKS = 4
SETTLE_SECONDS = 6.0  # A page that never rests, such as one with a clock, is taken as it is after this long.
SLOW_REQUEST_SECONDS = 10.0  # A request that takes longer is a stream, and is not waited for.
TIMER_MILLISECONDS = 8000  # Timers that are due within this time are run at once.
MAX_FRAMES = 8
# Scrolls on by a screen, since much is only filled in when it comes into view, and says what is shown.
_LOOK = """(() => {
    const before = scrollY;
    if (before < 40000) scrollBy({top: innerHeight * 0.9, behavior: "instant"});
    let hash = 0;
    for (const letter of document.body?.innerText ?? "") hash = (hash * 31 + letter.codePointAt(0)) | 0;
    return [document.readyState, scrollY, hash].join();
})()"""


class Tab:
    def __init__(self, browser: Browser, context: str, deadline: float) -> None:
        self.browser, self.context, self.deadline = browser, context, deadline
        self.address = ""  # The last one that the tab went to.
        self.status = 0  # Its HTTP status, or 0 if it had no reply.
        self._requests: dict[str, float] = {}  # When each unanswered one was sent.
        self._timers_ran = threading.Event()
        self._target = browser.call(
            "Target.createTarget", deadline, url="about:blank", browserContextId=context
        )["targetId"]
        self.session = self._attach(self._target)

    def load(self, url: str) -> None:
        self._call("Page.enable")
        self._call("Network.enable", maxTotalBufferSize=0, maxResourceBufferSize=0)
        self._call(
            "Emulation.setDeviceMetricsOverride", width=1400, height=2000, deviceScaleFactor=1, mobile=False
        )
        if self._call("Page.navigate", url=url).get("errorText"):
            return
        # A third of the time is kept for the snapshot and its extraction.
        latest = self.deadline - (self.deadline - time.monotonic()) / 3
        shown = self._settle(latest)
        self._run_timers(TIMER_MILLISECONDS, latest)
        latest = min(latest, time.monotonic() + SETTLE_SECONDS / 2)
        # What a timer started, such as a count-up or another page, needs time of its own.
        while (now := self._look()) != shown and time.monotonic() < latest:
            shown = now
            self._run_timers(1000, latest)
            time.sleep(TICK_SECONDS)

    def snapshot(self) -> Box:
        """Return what the page shows, with its frames."""
        frames = {}
        # A frame from another site has a process of its own, and is missing from the page's snapshot.
        targets = self.browser.call("Target.getTargets", self.deadline)["targetInfos"]
        ours = [
            info for info in targets if info["type"] == "iframe" and info["browserContextId"] == self.context
        ]
        for info in ours[:MAX_FRAMES]:
            with suppress(RequestFailed):  # It stays a frame that wasn't read, and is marked as one.
                owner = self._call("DOM.getFrameOwner", frameId=info["targetId"])["backendNodeId"]
                soon = min(self.deadline, time.monotonic() + 2)
                frames[owner] = read_snapshot(self._capture(self._attach(info["targetId"]), soon), {})
        return read_snapshot(self._capture(self.session, self.deadline), frames)

    def note(self, event: str, details: Message) -> None:
        is_page = details.get("type") == "Document" and details.get("frameId") == self._target
        if event == "Network.requestWillBeSent":
            if is_page:
                self.address = details["request"]["url"] + details["request"].get("urlFragment", "")
                self.status = 0
                self._requests.clear()
            if details.get("type") in ("Document", "Script", "Stylesheet", "XHR", "Fetch"):
                self._requests[details["requestId"]] = time.monotonic()
        elif event == "Network.responseReceived":
            if is_page:
                self.status = details["response"]["status"]
            elif details.get("type") == "Document":  # The rest of a frame may go to another process.
                self._requests.pop(details["requestId"], None)
        elif event in ("Network.loadingFinished", "Network.loadingFailed"):
            self._requests.pop(details["requestId"], None)
        elif event == "Emulation.virtualTimeBudgetExpired":
            self._timers_ran.set()
        elif event == "Page.javascriptDialogOpening":
            self.browser.send("Page.handleJavaScriptDialog", self.session, accept=False)

    def _settle(self, latest: float) -> str:
        """Wait until the page has loaded and its text has stopped changing. Return how it then looks."""
        shown, quiet, busy = "", 0, 0.0
        while quiet < QUIET_TICKS and busy < SETTLE_SECONDS and (start := time.monotonic()) < latest:
            time.sleep(TICK_SECONDS)
            before, shown = shown, self._look()
            is_waiting = any(start - sent < SLOW_REQUEST_SECONDS for sent in list(self._requests.values()))
            quiet = quiet + 1 if shown == before and shown.startswith("complete") and not is_waiting else 0
            busy += (time.monotonic() - start) / (2 if is_waiting else 1)
        return shown

    def _run_timers(self, milliseconds: int, latest: float) -> None:
        self._timers_ran.clear()
        self._call(
            "Emulation.setVirtualTimePolicy", policy="pauseIfNetworkFetchesPending", budget=milliseconds
        )
        self._timers_ran.wait(max(0, min(SETTLE_SECONDS / 2, latest - time.monotonic())))

    def _look(self) -> str:
        try:
            return str(self._call("Runtime.evaluate", expression=_LOOK)["result"].get("value"))
        except RequestFailed as failure:
            if failure.code == "timeout" or self.browser.has_ended:
                raise
            return ""  # It is between two pages.

    def _capture(self, session: str, deadline: float) -> Message:
        return self.browser.call("DOMSnapshot.captureSnapshot", deadline, session, computedStyles=STYLES)

    def _attach(self, target: str) -> str:
        reply = self.browser.call("Target.attachToTarget", self.deadline, targetId=target, flatten=True)
        return str(reply["sessionId"])

    def _call(self, method: str, **params: object) -> Message:
        return self.browser.call(method, self.deadline, self.session, **params)


@contextmanager
def open_tab(browser: Browser, proxy: str, deadline: float) -> Iterator[Tab]:
    """Yield a tab that shares no cookies with any other, and connects only through `proxy`."""
    context = browser.call(
        "Target.createBrowserContext", deadline, proxyServer=proxy, proxyBypassList="<-loopback>"
    )["browserContextId"]
    session = ""
    try:
        browser.call("Browser.setDownloadBehavior", deadline, behavior="deny", browserContextId=context)
        tab = Tab(browser, context, deadline)
        browser.listeners[session := tab.session] = tab.note
        yield tab
    finally:
        browser.listeners.pop(session, None)
        browser.send("Target.disposeBrowserContext", browserContextId=context)
