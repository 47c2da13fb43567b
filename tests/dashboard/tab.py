"""A browser tab that notes whatever a page must never do."""

import re

_FAILED_LOAD = re.compile(r"Failed to load resource: (?:.*status of (\d+)|net::(\w+))")
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`policy violation: ${event.violatedDirective}`))"""


class Tab:
    def __init__(self, context, url):
        self.url = url
        self.faults = []
        self.requests = []
        self.page = context.new_page()
        self._expected = set()
        self.page.add_init_script(_REPORT_VIOLATIONS)
        self.page.on("console", self._on_console)
        self.page.on("pageerror", lambda error: self.faults.append(error.stack or str(error)))
        self.page.on("dialog", lambda dialog: self.faults.append(f"a script ran {dialog.type}()"))
        self.page.on("request", self._on_request)

    def _on_console(self, message):
        failure = _FAILED_LOAD.match(message.text)
        is_expected = failure and self._expected & {failure[1] or "network", failure[2]}
        if message.type in ("error", "warning") and not is_expected:
            self.faults.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request):
        self.requests.append(request)
        if not request.url.removeprefix("blob:").startswith(f"{self.url}/"):
            self.faults.append(f"a request to {request.url}")

    def expect_failures(self, *codes):
        """Chromium itself logs each failed request as an error. Name those that the test causes."""
        self._expected |= set(map(str, codes))

    def sign_in(self, token, path="/"):
        self.go(path)
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        self.page.locator(".caller").wait_for(state="attached")

    def reset(self):
        """Leave it signed out for the next test, and return this one's faults."""
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.mouse.move(0, 0)
        self.page.evaluate("""() => {
            document.querySelector("[aria-label='Sign out']")?.click();
            location.hash = "/";
        }""")
        faults, self.faults, self.requests, self._expected = self.faults, [], [], set()
        return faults

    def go(self, path):
        self.page.evaluate("path => { location.hash = path }", path)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def fact(self, name):
        title = self.page.get_by_text(name, exact=True)
        return self.page.locator(".facts > div").filter(has=title).locator("dd")

    def row(self, name):
        cell = self.page.get_by_role("cell", name=name, exact=True)
        return self.page.get_by_role("row").filter(has=cell)

    @property
    def job_ids(self):
        return self.page.locator("tbody a[href^='#/jobs/']:not(.name)")

    @property
    def state(self):
        return self.page.locator(".heading .badge")

    @property
    def reports(self):
        return self.page.get_by_role("status", name="Reports")

    def tab_to(self, target):
        """Press Tab until `target` has the focus, and check that this can be seen."""
        target = target.element_handle()
        for _ in range(80):
            self.page.keyboard.press("Tab")
            if target.evaluate("target => target === document.activeElement"):
                assert target.evaluate("target => getComputedStyle(target).outlineStyle") == "solid"
                return
        raise AssertionError(f"Tab does not reach {target}")

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
