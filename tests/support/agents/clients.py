"""The other agents' real clients, from npm, talking to the scripted model."""

import json
import subprocess
from contextlib import suppress

import psutil

from tests.support import programs
from tests.support.agents.model import Step
from tests.support.agents.senders import adding_patch
from tests.support.isolation import require_isolation
from tests.support.sandbox import PATIENCE, UNUSED_LOOPBACK

# Whatever a client still wants from the internet goes to a port where nothing listens.
_NO_INTERNET = {
    "HTTP_PROXY": UNUSED_LOOPBACK,
    "HTTPS_PROXY": UNUSED_LOOPBACK,
    "NO_PROXY": "127.0.0.1,localhost",
    "DO_NOT_TRACK": "1",
}


class Client:
    name: str
    package: str
    version: str
    ready: str  # on its screen once it takes a prompt
    dialog: str  # on its screen while it asks about a call
    presses_to_interrupt = 1  # of Escape

    def __init__(self, sandbox, model):
        self._sandbox, self._model = sandbox, model
        require_isolation(sandbox.root, sandbox.env)
        sandbox.put_on_path("node", programs.node())
        sandbox.put_on_path(self.name, programs.from_npm(self.package, self.version) / self.name)
        self.program = str(sandbox.root / "bin" / self.name)
        sandbox.env |= _NO_INTERNET | self._prepare()

    def run(self, prompt, *steps, resume=False, options=None, may_fail=False):
        """One unattended turn, in the latest session if `resume`. Returns what was printed.

        `options` take the place of the usual ones, and must hold the prompt.
        """
        self._model.play(*steps)
        log = self._sandbox.root / f"{self.name}.log"
        with log.open("w") as output:  # a pipe would stay open for as long as a daemon runs
            process = self._sandbox.spawn(
                [self.program, *(options or self._unattended(prompt, resume))],
                env=self._sandbox.env | {"PWD": str(self._sandbox.project)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            assert process.wait(PATIENCE * 2) == 0 or may_fail, log.read_text()
        except subprocess.TimeoutExpired:
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            raise
        return log.read_text()

    def open(self, terminal):
        window = terminal.open([self.program, *self._attended()])
        window.wait_for(self.ready)
        return window

    def say(self, window, prompt, *steps):
        """Returns once the model has the prompt. An Enter that comes too soon counts as pasted."""
        self._model.play(*steps)
        asked = len(self._model.requests)
        window.type(prompt)
        window.wait_for(prompt)
        window.press_until("Enter", lambda: len(self._model.requests) > asked, "the prompt to go")

    def _save(self, name, text):
        path = self._sandbox.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class CopilotClient(Client):
    name, package, version = "copilot", "@github/copilot", "1.0.102"
    ready = "/ commands"
    dialog = "enter to select"

    def _prepare(self):
        # It unpacks 200 MB of itself into each new home, unless it has a place for that.
        unpacking = [self.program, "--version"]
        name = f"copilot-{self.version}-unpacked"
        in_cache = {"COPILOT_PKG_CACHE_HOME": str(programs.INSTALLED / name)}
        env = self._sandbox.env | _NO_INTERNET | in_cache | {"COPILOT_AUTO_UPDATE": "false"}
        programs.made_once(name, lambda _: self._sandbox.run(unpacking, env=env, check=True))
        return in_cache | {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "scripted",
            "COPILOT_PROVIDER_BASE_URL": f"{self._model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
        }

    def trust(self):
        folders = {"trustedFolders": [str(self._sandbox.project)]}
        self._save(".copilot/config.json", json.dumps(folders))

    def add_stop_hook(self, command):
        hooks = {"agentStop": [{"type": "command", "bash": command}]}
        self._save(".copilot/hooks/other.json", json.dumps({"version": 1, "hooks": hooks}))

    def write(self, name, text):
        path = str(self._sandbox.project / name)
        return Step(tool="create", arguments={"path": path, "file_text": text})

    def read(self, name):
        return Step(tool="view", arguments={"path": str(self._sandbox.project / name)})

    def shell(self, command):
        return Step(tool="bash", arguments={"command": command, "description": "Run it"})

    def _unattended(self, prompt, resume):
        return ["--yolo", *["--continue"] * resume, f"--prompt={prompt}"]

    def _attended(self):
        return ["--yolo"]


class CodexClient(Client):
    name, package, version = "codex", "@openai/codex", "0.177.3"
    ready = "YOLO mode"

    def _prepare(self):
        self._save(
            ".codex/config.toml",
            f"""
            model = "gpt-6.3-astra"
            model_provider = "scripted"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features.apps = false
            features.remote_plugin = false
            [model_providers.scripted]
            name = "scripted"
            base_url = "{self._model.url}/v1"
            env_key = "SCRIPTED_KEY"
            [projects."{self._sandbox.project}"]
            trust_level = "trusted"
            """,
        )
        return {"SCRIPTED_KEY": "dummy"}

    def use_websockets(self):
        """As it does with OpenAI's own service. Only `ScriptedAPI` serves them."""
        config = self._sandbox.home / ".codex/config.toml"
        config.write_text(
            config.read_text().replace("env_key", "supports_websockets = true\nenv_key")
        )

    def trust(self):
        """Save what its review dialog would: the hash that Codex itself gives for each hook."""
        server = self._sandbox.spawn(
            [self.program, "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        hello = {"clientInfo": {"name": "test", "version": "1"}}
        for request in (
            {"id": 0, "method": "initialize", "params": hello},
            {"id": 1, "method": "hooks/list", "params": {"cwds": [str(self._sandbox.project)]}},
        ):
            print(json.dumps(request), file=server.stdin, flush=True)
        answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 1)
        server.communicate(timeout=PATIENCE)
        [listing] = answer["result"]["data"]
        assert (listing["warnings"], listing["errors"]) == ([], [])
        with (self._sandbox.home / ".codex/config.toml").open("a") as config:
            for hook in listing["hooks"]:
                config.write(f'\n[hooks.state."{hook["key"]}"]\n')
                config.write(f'trusted_hash = "{hook["currentHash"]}"\n')

    def write(self, name, text):
        return self._script("apply_patch", adding_patch(name, text))

    def read(self, name):
        return self.shell(f"cat {name}")

    def shell(self, command):
        return self._script("exec_command", {"cmd": command})

    def _script(self, tool, arguments):
        """Its current models call every tool from JavaScript."""
        return Step(tool="exec", arguments=f"text(await tools.{tool}({json.dumps(arguments)}))")

    def _unattended(self, prompt, resume):
        return ["exec", *["resume", "--last"] * resume, "--", prompt]

    def _attended(self):
        return ["--no-daemon"]  # which would copy all of Codex into the home, and outlive the test


class OpenCodeClient(Client):
    name, package, version = "opencode", "opencode-ai", "1.19.5"
    ready = "Ask anything"
    presses_to_interrupt = 2

    def _prepare(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self._model.url}/v1", "apiKey": "dummy"},
            "models": {"model": {"limit": {"context": 100_000, "output": 1000}}},
        }
        settings = {"model": "scripted/model", "provider": {"scripted": provider}}
        self._save(".config/opencode/opencode.json", json.dumps(settings | {"share": "disabled"}))
        switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")
        # Where there is a plugin, it starts by asking npm for the types that plugins use.
        return {"npm_config_offline": "true"} | {f"OPENCODE_DISABLE_{s}": "1" for s in switches}

    def trust(self):
        """It asks for none."""

    def write(self, name, text):
        return Step(tool="write", arguments={"filePath": name, "content": text})

    def read(self, name):
        return Step(tool="read", arguments={"filePath": name})

    def shell(self, command):
        return Step(tool="bash", arguments={"command": command, "description": "Run it"})

    def _unattended(self, prompt, resume):
        return ["run", "--auto", *["--continue"] * resume, "--", prompt]

    def _attended(self):
        return []


class GeminiClient(Client):
    name, package, version = "gemini", "@google/gemini-cli", "0.72.0"
    ready = "Type your message"
    dialog = "Allow once"

    def _prepare(self):
        settings = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self._save(".gemini/settings.json", json.dumps(settings))
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": self._model.url}

    def trust(self):
        folders = {str(self._sandbox.project): "TRUST_FOLDER"}
        self._save(".gemini/trustedFolders.json", json.dumps(folders))

    def add_stop_hook(self, command):
        settings = json.loads((self._sandbox.home / ".gemini/settings.json").read_text())
        hooks = {"AfterAgent": [{"hooks": [{"type": "command", "command": command}]}]}
        self._save(".gemini/settings.json", json.dumps(settings | {"hooks": hooks}))

    def write(self, name, text):
        return Step(tool="write_file", arguments={"file_path": name, "content": text})

    def read(self, name):
        return Step(tool="read_file", arguments={"file_path": name})

    def shell(self, command):
        return Step(tool="run_shell_command", arguments={"command": command})

    def _unattended(self, prompt, resume):
        return ["--yolo", *["--resume=latest"] * resume, f"--prompt={prompt}"]

    def _attended(self):
        return ["--yolo"]


CLIENTS = {each.name: each for each in (CopilotClient, CodexClient, OpenCodeClient, GeminiClient)}
