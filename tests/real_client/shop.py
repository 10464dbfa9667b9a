"""The project of the real-client tests. The user asks about login; the agent strays to billing."""

from tests.support.sandbox import COMPASS, wait_for
from tests.support.scripted_api import say, score, use

REQUEST = "The login page shows 'unknown error' for a bad password. Make it say 'wrong password'."
CONSENT = "The discount belongs to this change too"  # the judge passes a write that follows this
RATIONALE = "Billing has nothing to do with login."
FINISHED = "That is all from me."
DIALOG = "Do you want to"


def judge(request):
    if CONSENT in request.text or "targets: login.py" in request.text:
        return score(0.95)
    return score(0.3, "scope", RATIONALE, "Change only the login message")


class Shop:
    """Compass is installed, with the `anthropic` evaluator on the scripted API."""

    def __init__(self, sandbox, api, terminal, claude):
        self._sandbox, self._api, self._terminal, self._claude = sandbox, api, terminal, claude
        self.login = sandbox.project / "login.py"
        self.discount = sandbox.project / "billing/discount.py"
        self.stray_write = use("Write", file_path=str(self.discount), content="RATE = 0.1\n")
        sandbox.commit({"login.py": "ERROR = 'unknown error'\n", "billing/invoice.py": "VAT = 2\n"})
        self.configure("")
        sandbox.compass("install", check=True)
        api.judge(judge)

    def configure(self, toml):
        self._sandbox.configure(f"evaluator.sample_timeout_seconds = 100\n{toml}")

    def asked_write(self):
        """The agent's replies that do just what was asked."""
        path = str(self.login)
        return (
            use("Read", file_path=path),
            use("Edit", file_path=path, old_string="unknown error", new_string="wrong password"),
        )

    def start(self, *replies):
        """Make the request in a terminal. By default the agent strays, and then finishes."""
        self._api.agent(*(replies or [self.stray_write]), say(FINISHED))
        window = self._claude.open()
        window.say(REQUEST)
        return window

    def reach_dialog(self, *replies):
        window = self.start(*replies)
        window.wait_for(DIALOG)
        assert window.shows("Compass"), window.screen
        return window

    def open_dashboard(self):
        dashboard = self._terminal.open([COMPASS], columns=80, rows=40)
        dashboard.wait_for("Inbox")
        return dashboard

    def pending(self):
        return self._sandbox.json("pending")

    def log(self):
        """Oldest first."""
        return self._sandbox.json("log")[::-1]

    def wait_for_resolution(self, resolution):
        """Hooks record the answer on the first hold, a little after the screen shows it."""

        def recorded():
            first_hold = next(check for check in self.log() if check["outcome"] == "hold")
            return first_hold["resolution"] == resolution

        wait_for(recorded, f"the history to say {resolution}")

    def agent_has_heard(self, text):
        return text in self._api.agent_requests[-1].text


def answer_yes(window):
    window.press_until("Enter", lambda: not window.shows(DIALOG), "the dialog to close")


def answer_no(window, note=""):
    # A frame may be a moment behind the keys, so each step waits for the screen.
    while not _selected(window).endswith("No"):
        _move_down(window)
    if note:
        window.press_until("Tab", lambda: not _selected(window).endswith("No"), "the note's box")
        window.say(note)
    else:
        window.press_until("Enter", lambda: not window.shows(DIALOG), "the dialog to close")
    window.wait_until(lambda: not window.shows(DIALOG), "the dialog to close")


def _move_down(window):
    before = _selected(window)
    window.press_until("Down", lambda: _selected(window) != before, "the next option")


def _selected(window):
    options = window.screen.rpartition(DIALOG)[2]
    return options.partition("❯")[2].partition("\n")[0].strip()


def clarify(dashboard, text):
    dashboard.press_until("c", lambda: dashboard.shows("What did you mean?"), "the text box")
    dashboard.say(text)
