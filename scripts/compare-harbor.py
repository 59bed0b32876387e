#!/usr/bin/env python3
"""Runs varied tasks under evolve and under Harbor, and compares their rewards and their time per trial.

    scripts/with-docker.sh scripts/compare-harbor.py target/release/evolve .tools/harbor/bin/harbor

scripts/install-harbor.sh installs Harbor. The exit code is 1 if any reward differs, or if evolve takes over a
tenth of Harbor's time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

Files = dict[str, str]
Rewards = dict[str, float | None]

FROM = "FROM python:3.12-bookworm\n"
APP = FROM + "WORKDIR /app\n"
PLAIN = "plain"
TIMED_TRIALS = 5


def passes_if(condition: str) -> str:
    return f"if {condition}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt"


def task(solve: str, test: str, toml: str = "", dockerfile: str = APP, more: Files | None = None) -> Files:
    return {
        "task.toml": toml,
        "instruction.md": "Do what the solution does.\n",
        "environment/Dockerfile": dockerfile,
        "solution/solve.sh": f"#!/bin/bash\n{solve}\n",
        "tests/test.sh": f"#!/bin/bash\n{test}\n",
    } | (more or {})


def step(name: str, solve: str, test: str) -> Files:
    files = task(solve, test).items()
    return {f"steps/{name}/{path}": text for path, text in files if path not in ("task.toml", "environment/Dockerfile")}


DONE = passes_if("[ -e done ]")
FETCH = "python3 -c 'import sys, urllib.request as r; sys.stdout.buffer.write(r.urlopen(sys.argv[1]).read())'"
COMPOSE = """services:
  main:
    depends_on: { web: { condition: service_healthy } }
  web:
    image: python:3.12-bookworm
    command: [sh, -c, "mkdir /site; cd /site; echo served >page; exec python3 -m http.server 80"]
    stop_signal: SIGKILL
    healthcheck: { test: [CMD, bash, -c, ": >/dev/tcp/127.0.0.1/80"], interval: 200ms, retries: 100 }
"""
TASKS: dict[str, Files] = {
    PLAIN: task("touch done", DONE),
    "odd-workdir": task("touch done", passes_if("[ done -ef /srv/a/b/done ]"), dockerfile=FROM + "WORKDIR /srv/a/b\n"),
    "workdir-override": task("touch done", passes_if("[ -e /var/tmp/done ]"), "[environment]\nworkdir = '/var/tmp'\n"),
    "non-root": task(
        "touch /etc/done; whoami >done",
        passes_if("grep -qx worker done && [ ! -e /etc/done -a $(whoami) = root ]"),
        "[agent]\nuser = 'worker'\n",
        FROM + "RUN useradd -m worker\nWORKDIR /home/worker\n",
    ),
    "background-server": task(
        "echo up >page; nohup python3 -m http.server 8000 >/dev/null 2>&1 &\n"
        "until : >/dev/tcp/127.0.0.1/8000; do sleep 0.1; done",
        passes_if(f"{FETCH} http://127.0.0.1:8000/page | grep -q up"),
    ),
    "json-reward": task(
        "touch done",
        "[ -e done ] && r=0.75 || r=0.25; cd /logs/verifier; echo 0 >reward.txt\n"
        """printf '{"reward": %s}' $r >reward.json""",
    ),
    "agent-timeout": task(
        "touch done; sleep 60; touch late", passes_if("[ -e done -a ! -e late ]"), "[agent]\ntimeout_sec = 15\n"
    ),
    "verifier-timeout": task("touch done", f"[ -e done ] || sleep 60\n{DONE}", "[verifier]\ntimeout_sec = 15\n"),
    "compose": task(
        f"{FETCH} http://web/page >done",
        passes_if("grep -q served done"),
        more={"environment/docker-compose.yaml": COMPOSE},
    ),
    "entrypoint": task(
        "cp /ready done",
        DONE,
        "[environment.healthcheck]\ncommand = 'test -e /ready'\ninterval_sec = 0.2\nretries = 50\n",
        APP + 'ENTRYPOINT ["sh", "-c", "(sleep 1; touch /ready) & exec \\"$@\\"", "sh"]\nCMD ["false"]\n',
    ),
    "variables": task(
        'echo "$A $B $C $D" >done',
        passes_if('[ "$(cat done) $D" = "image task solution  tests" ]'),
        "[environment.env]\nB = 'task'\n[solution.env]\nC = 'solution'\n[verifier.env]\nD = 'tests'\n",
        APP + "ENV A=image\n",
    ),
    "memory-limit": task(
        "python3 -c 'b\"x\" * (600 << 20)' || touch done", DONE, "version = '1.0'\n[environment]\nmemory = '128M'\n"
    ),
    "multi-step": {"task.toml": "[[steps]]\nname = 'one'\n[[steps]]\nname = 'two'\n", "environment/Dockerfile": APP}
    | step("one", "touch done", DONE)
    | step("two", "true", passes_if("[ -e given ]"))
    | {"steps/two/workdir/setup.sh": "touch given\n"},
    "separate-verifier": task(
        "touch done other",
        passes_if("[ -e /app/done -a ! -e /app/other ]"),
        "artifacts = ['/app/done']\n[verifier]\nenvironment_mode = 'separate'\n",
        more={"tests/Dockerfile": FROM + "COPY test.sh /tests/\n"},
    ),
}


def write(folder: Path, files: Files) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if name.endswith(".sh") else 0o644)


def run(command: list[str | Path]) -> str:
    quiet = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    done = subprocess.run(command, env=os.environ | quiet, capture_output=True, text=True, timeout=3600)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def run_evolve(program: Path, project: Path, agent: str, options: list[str]) -> Rewards:
    lines = run([program, "-C", project, "--json", "run", "--agent", agent, *options]).splitlines()
    return {trial["task"]: trial["reward"] for trial in map(json.loads, lines) if "attempt" in trial}


def run_harbor(program: Path, tasks: Path, job: Path, agent: str, options: list[str]) -> tuple[Rewards, float]:
    """Also gives the mean seconds of a trial by Harbor's own clock, which leaves out its start-up."""
    run([program, "run", "-p", tasks, "-a", agent, "-o", job.parent, "--job-name", job.name, *options])
    trials = [json.loads(path.read_text()) for path in job.glob("*/result.json")]
    rewards = {it["task_name"]: ((it["verifier_result"] or {}).get("rewards") or {}).get("reward") for it in trials}
    spans = [datetime.fromisoformat(it["finished_at"]) - datetime.fromisoformat(it["started_at"]) for it in trials]
    return rewards, sum(span.total_seconds() for span in spans) / len(spans)


def compare(evolve: Path, harbor: Path, project: Path, jobs: Path) -> bool:
    write(project, {"evolve.toml": "[sandbox]\nkind = 'docker'\n"})
    for name, files in TASKS.items():
        write(project / "tasks" / name, files)

    same = True
    print(f"{'task':20}{'agent':8}{'evolve':8}Harbor")
    for agent in ("oracle", "nop"):
        ours = run_evolve(evolve, project, agent, ["--attempts", "1"])
        theirs, _ = run_harbor(harbor, project / "tasks", jobs / agent, agent, ["-n", "3"])
        for name in TASKS:
            same &= ours[name] == theirs[name]
            print(f"{name:20}{agent:8}{ours[name]!s:8}{theirs[name]}", flush=True)

    # A new project, or the ledger would answer for the first attempt.
    timed = project / "timed"
    write(timed, {"evolve.toml": "tasks = '../tasks'\n[sandbox]\nkind = 'docker'\n[run]\nconcurrency = 1\n"})
    started = time.monotonic()
    run_evolve(evolve, timed, "oracle", ["--attempts", str(TIMED_TRIALS), PLAIN])
    our_time = (time.monotonic() - started) / TIMED_TRIALS
    options = ["-n", "1", "-k", str(TIMED_TRIALS)]
    _, their_time = run_harbor(harbor, project / "tasks" / PLAIN, jobs / "timed", "oracle", options)
    print(f"\nrewards: {'all the same' if same else 'DIFFERENT'}")
    print(f"seconds per trial: evolve {our_time:.2f}, Harbor {their_time:.2f}, ratio {our_time / their_time:.3f}")
    return same and our_time <= their_time / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("evolve", type=Path)
    parser.add_argument("harbor", type=Path)
    parser.add_argument("--jobs", type=Path, help="a new folder in which to keep Harbor's results")
    arguments = parser.parse_args()
    if "EVOLVE_TEST_IMAGE" not in os.environ:
        sys.exit("run this under scripts/with-docker.sh")
    with tempfile.TemporaryDirectory() as folder:
        jobs = arguments.jobs or Path(folder, "jobs")
        sys.exit(0 if compare(arguments.evolve, arguments.harbor, Path(folder), jobs) else 1)


if __name__ == "__main__":
    main()
