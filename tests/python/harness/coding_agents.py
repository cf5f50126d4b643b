"""How each real coding agent is started, and how a model calls its tools."""

import json
import subprocess

from harness.server import BINARY, BUILD

PACKAGES = BUILD / "agents/node_modules"


class CodingAgent:
    """It sees only these variables, so it has no login, no settings and no real key."""

    def __init__(self, folder):
        self.home, self.work = folder / "home", folder / "work"
        self.store, self.receipts = self.home / ".local/state/contextd", []
        for each in (self.home, self.work):
            each.mkdir()

    def run(self, url, prompt, resume=False, proxied=True):
        """`url` is its provider's. `receipts` has what contextd said of each run."""
        command, variables = self.command(url, prompt, resume)
        variables |= {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "DO_NOT_TRACK": "1"}
        command = [BINARY, "run", "--"] * proxied + command
        done = subprocess.run(
            command, env=variables, cwd=self.work, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        self.receipts += [done.stderr[done.stderr.rindex("contextd: ") :]] if proxied else []
        return done.stdout


class ClaudeCode(CodingAgent):
    format, window = "anthropic", 200_000

    def command(self, url, prompt, resume):
        program = next(PACKAGES.glob("@anthropic-ai/claude-code-linux-*/claude"))
        off = ["NONESSENTIAL_TRAFFIC", "1M_CONTEXT", "BACKGROUND_TASKS"]
        variables = {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in off} | {"DISABLE_TELEMETRY": "1"}
        variables |= {"ANTHROPIC_BASE_URL": f"{url}/anthropic", "ANTHROPIC_API_KEY": "made-up"}
        return [program, "-p", prompt, *["--continue"] * resume, "--allowedTools=Bash(cat *),Agent"], variables

    def read(self, path):
        return "Bash", {"command": f"cat {path}"}

    def delegate(self, task):
        return [("Agent", {"description": "Count a shed", "prompt": task, "subagent_type": "general-purpose"})]


class Codex(CodingAgent):
    format, window = "openai_responses", 272_000

    def command(self, url, prompt, resume):
        program = next(PACKAGES.glob("@openai/codex-linux-*/vendor/*/bin/codex"))
        provider = f'{{name="mock", base_url="{url}/openai/v1", wire_api="responses", env_key="MADE_UP_KEY"}}'
        settings = ['model_provider="mock"', f"model_providers.mock={provider}", "analytics.enabled=false"]
        options = ["--skip-git-repo-check", *(word for each in settings for word in ("-c", each))]
        return [program, "exec", *["resume", "--last"] * resume, *options, prompt], {"MADE_UP_KEY": "made-up"}

    def read(self, path):
        return "exec", f"text((await tools.exec_command({json.dumps({'cmd': f'cat {path}'})})).output)"

    def delegate(self, task):
        return [
            ("collaboration.spawn_agent", {"task_name": "shed", "message": task, "fork_turns": "none"}),
            ("collaboration.wait_agent", {"timeout_ms": 120_000}),
        ]


class Opencode(CodingAgent):
    format, window = "openai_chat", 200_000

    def command(self, url, prompt, resume):
        program = min(PACKAGES.glob("opencode-linux-*/bin/opencode"), key=lambda path: len(str(path)))
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/openai/v1", "apiKey": "made-up"},
            "models": {"gpt-4.1": {"limit": {"context": self.window, "output": 16_000}}},
        }
        settings = {"share": "disabled", "model": "mock/gpt-4.1", "provider": {"mock": provider}}
        variables = {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")}
        variables["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
        return [program, "run", *["--continue"] * resume, prompt], variables

    def read(self, path):
        return "bash", {"command": f"cat {path}"}

    def delegate(self, task):
        return [("task", {"description": "Count a shed", "prompt": task, "subagent_type": "general"})]


class GeminiCli(CodingAgent):
    format, window = "gemini", 1_000_000

    def command(self, url, prompt, resume):
        (self.home / ".gemini").mkdir(exist_ok=True)
        settings = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
        settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings))
        variables = {"GOOGLE_GEMINI_BASE_URL": f"{url}/gemini", "GEMINI_API_KEY": "made-up"}
        options = ["--model=gemini-2.5-pro", "--approval-mode=yolo", "--skip-trust", *["--resume=latest"] * resume]
        return [PACKAGES / ".bin/gemini", *options, "-p", prompt], variables | {"GEMINI_TELEMETRY_ENABLED": "false"}

    def read(self, path):
        return "read_file", {"file_path": path}
