#!/usr/bin/env python3
"""Exports the starting harness and has real Harbor score it with real Pi, through the export's adapter.

    scripts/install-pi.sh && scripts/install-harbor.sh
    scripts/with-docker.sh scripts/check-harbor-adapter.py target/debug/evolve .tools/harbor/bin/harbor

Each task's container serves its own scripted student on loopback, so nothing needs a network.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# It does the job only once the harness has shown its prompt, its tool and its loop guard, at its temperature.
STUDENT = """
import json, http.server

class Student(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if "bad key" in body:
            return self.answer(401, "application/json", '{"error": {"message": "bad key"}}')
        if "refuse this" in body:
            return self.answer(400, "application/json", '{"error": {"message": "refused"}}')
        if "too long" in body:
            error = {"type": "exceed_context_size_error", "message": "the request exceeds the available context size"}
            return self.answer(400, "application/json", json.dumps({"error": error}))
        messages = json.loads(body)["messages"]
        steered = all(text in body for text in ("three steps", '"finish"', "failed the same way"))
        steered &= json.loads(body).get("temperature") == 0.25
        delta = {"role": "assistant", "content": "Done."}
        if "touch done" not in body and len(messages) < 20:
            function = {"name": "bash", "arguments": json.dumps({"command": "touch done" if steered else "false"})}
            delta["tool_calls"] = [{"index": 0, "id": f"call{len(messages)}", "type": "function", "function": function}]
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}
        chunk = {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
        self.answer(200, "text/event-stream", f"data: {json.dumps(chunk)}\\n\\ndata: [DONE]\\n\\n")

    def answer(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

http.server.HTTPServer(("127.0.0.1", 8080), Student).serve_forever()
"""
DOCKERFILE = """FROM python:3.12-bookworm
RUN useradd -m worker
WORKDIR /home/worker
COPY student.py /
ENTRYPOINT ["sh", "-c", "python3 /student.py & exec \\"$@\\"", "sh"]
"""
# For each task: its instruction, then the reward that counts, the exception and the output tokens that Harbor records.
CASES: dict[str, tuple[str, tuple[float | None, str | None, int]]] = {
    "solved": ("- make the file $(done)", (1.0, None, 50)),
    "overflow": ("too long", (0.0, "ContextWindowExceededError", 0)),
    "bad-key": ("bad key", (None, "AgentAuthenticationError", 0)),
    "model-error": ("refuse this", (None, "UnknownApiError", 0)),
}


def write_task(folder: Path, instruction: str) -> None:
    files = {
        "task.toml": "[agent]\nuser = 'worker'\n",
        "instruction.md": instruction,
        "environment/Dockerfile": DOCKERFILE,
        "environment/student.py": STUDENT,
        "tests/test.sh": "#!/bin/bash\nif [ -e done ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def check(evolve: str, harbor: str, folder: Path) -> bool:
    export, tasks = folder / "an export", folder / "tasks"
    subprocess.run([evolve, "init", folder / "project"], check=True, capture_output=True)
    (folder / "project/evolve.toml").write_text("[student]\ntemperature = 0.25\n")
    subprocess.run([evolve, "-C", folder / "project", "export", export, "--harness", "start"], check=True)
    for name, (instruction, _) in CASES.items():
        write_task(tasks / name, instruction)
    variables = {
        "EVOLVE_PI": str(Path(__file__).resolve().parent.parent / ".tools/pi.tar"),
        "PYTHONPATH": str(export),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    student = ["-a", "harbor_agent:Evolved", "-m", "org/scripted", "--ak", "server=http://127.0.0.1:8080/v1"]
    command = [harbor, "run", "-p", str(tasks), *student, "-o", str(folder), "--job-name", "job"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=1800)
    if done.returncode != 0:
        sys.exit(f"Harbor failed:\n{done.stdout}{done.stderr}")

    right = 0
    for path in sorted(folder.glob("job/*/result.json")):
        trial = json.loads(path.read_text())
        reward = trial["verifier_result"]["rewards"]["reward"] if trial["reward_valid"] else None
        exception = trial["exception_info"] or {}
        seen = (reward, exception.get("exception_type"), (trial["agent_result"] or {}).get("n_output_tokens"))
        expected = CASES[trial["task_name"]][1]
        right += seen == expected
        print(f"{trial['task_name']:12} {seen}, expected {expected} {exception.get('exception_message', '')}")
    return right == len(CASES)


if __name__ == "__main__":
    if len(sys.argv) != 3 or "EVOLVE_TEST_IMAGE" not in os.environ:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if check(sys.argv[1], sys.argv[2], Path(scratch)) else 1)
