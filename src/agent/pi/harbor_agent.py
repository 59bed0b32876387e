"""Lets `harbor run` score the harness in this folder, with real Pi in the task's container.

    EVOLVE_PI=path/to/pi.tar PYTHONPATH=THIS_FOLDER harbor run -p TASKS -a harbor_agent:Evolved \\
        -m MODEL --ak server=http://HOST:8080/v1

The container must be able to reach `server`. Give a key with `--ae OPENAI_API_KEY=...`. The other `--ak` options
are `context_window` and `reply_tokens`. Sampling is that of student.toml. evolve's scripts/install-pi.sh makes pi.tar.
"""

import json
import os
import re
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import AgentAuthenticationError, ContextWindowExceededError, UnknownApiError
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

EXPORT = Path(__file__).resolve().parent
KIT = "/tmp/.pi"
HARNESS = "/tmp/.harness"
OVERFLOW = re.compile(r"context[ _](size|length|window)|prompt is too long", re.IGNORECASE)


class Evolved(BaseAgent):
    capabilities = AgentCapabilities(skills=True)

    def __init__(
        self, *args: Any, server: str = "", context_window: int = 32768, reply_tokens: int = 4096, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.archive = Path(os.environ.get("EVOLVE_PI", ""))
        if not self.archive.is_file():
            raise ValueError("set EVOLVE_PI to the pi.tar that evolve's scripts/install-pi.sh makes")
        if not server or not self.model_name:
            raise ValueError("name the student with -m MODEL --ak server=http://HOST:PORT/v1")
        limits = {"contextWindow": int(context_window), "maxTokens": int(reply_tokens)}
        model = {"id": self.model_name, "samplingParams": sampling(), **limits}
        key = "$OPENAI_API_KEY" if "OPENAI_API_KEY" in self.extra_env else "none"
        self.provider = {"api": "openai-completions", "baseUrl": server, "apiKey": key, "models": [model]}

    @staticmethod
    def name() -> str:
        return "evolved-pi"

    def version(self) -> str:
        return EXPORT.name

    async def setup(self, environment: BaseEnvironment) -> None:
        await environment.upload_file(self.archive, f"{KIT}.tar")
        await as_root(environment, f"mkdir -p {KIT} {HARNESS} && tar -xof {KIT}.tar -C {KIT} && rm {KIT}.tar")
        await environment.upload_dir(EXPORT, HARNESS)
        # A skill of the task's own goes where Pi looks for the user's.
        if self.skills_dir:
            await as_root(environment, f'ln -s "$SKILLS" {KIT}/agent/skills', {"SKILLS": str(self.skills_dir)})
        settings = {"compaction": {"enabled": False}, "defaultProvider": "student", "defaultModel": self.model_name}
        await put(environment, f"{KIT}/agent/models.json", json.dumps({"providers": {"student": self.provider}}))
        await put(environment, f"{KIT}/agent/settings.json", json.dumps(settings))
        await as_root(environment, f"chmod -R a+rwX {KIT} && chmod -R a+rX {HARNESS}")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        # On standard input, an instruction cannot be taken for an option or a file name.
        await put(environment, f"{KIT}/instruction", instruction)
        log = f"{self.environment_logs_dir}/pi.jsonl"
        command = f"sh {HARNESS}/run-pi --print --mode json --offline --no-session <{KIT}/instruction >{log} 2>&1"
        variables = {"PI_PROGRAM": f"{KIT}/pi/run", "PI_CODING_AGENT_DIR": f"{KIT}/agent"}
        try:
            await environment.exec(f"echo $$ >{KIT}/pid; exec {command}", env=variables)
        finally:
            # After a timeout Pi would go on working while the verifier runs.
            await as_root(environment, f"kill $(cat {KIT}/pid) 2>/dev/null; true")
            output = (await environment.exec(f"grep -av '^{{\"type\":\"message_update' {log}")).stdout or ""
            replies = assistant_messages(output)
            count_tokens(replies, context)
        # Pi exits with 0 after a model error. By the exception's type, Harbor decides whether the reward counts.
        if not replies:
            raise UnknownApiError(f"Pi made no request: {output[-2000:]}")
        if replies[-1]["stopReason"] == "error":
            error = replies[-1].get("errorMessage", "")
            if OVERFLOW.search(error):
                raise ContextWindowExceededError(error)
            raise (AgentAuthenticationError if error.startswith(("401", "403")) else UnknownApiError)(error)


def sampling() -> dict[str, Any]:
    """What the harness was measured with."""
    student = tomllib.loads((EXPORT / "student.toml").read_text(encoding="utf-8")).get("student", {})
    named = {name: student[name] for name in ("temperature", "top_p") if name in student}
    return {**named, **student.get("extra_body", {})}


async def as_root(environment: BaseEnvironment, command: str, variables: dict[str, str] | None = None) -> None:
    result = await environment.exec(command, env=variables, user="root")
    if result.return_code != 0:
        raise RuntimeError(f"`{command}` failed: {result.stdout or ''}{result.stderr or ''}")


async def put(environment: BaseEnvironment, path: str, text: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "file")
        file.write_text(text, encoding="utf-8")
        file.chmod(0o644)
        await environment.upload_file(file, path)


def assistant_messages(output: str) -> list[dict[str, Any]]:
    """Passes over stray and half-written lines, which stay in pi.jsonl."""
    messages = []
    for line in output.split("\n"):
        try:
            event = json.loads(line)
        except ValueError:
            continue
        if isinstance(event, dict) and event.get("type") == "message_end" and event["message"]["role"] == "assistant":
            messages.append(event["message"])
    return messages


def count_tokens(replies: list[dict[str, Any]], context: AgentContext) -> None:
    def total(*fields: str) -> int:
        return sum(reply["usage"][field] for reply in replies for field in fields)

    context.n_input_tokens = total("input", "cacheRead", "cacheWrite")
    context.n_cache_tokens = total("cacheRead")
    context.n_output_tokens = total("output")
