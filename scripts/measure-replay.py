#!/usr/bin/env python3
"""Measures what each phase A stock block costs to judge, under the original rule and under the default.

    scripts/measure-replay.py PROJECT OUT

PROJECT gives the student, the tasks and the split lists. Every block meets the starting harness, whose trials are run
once per rule and shared, as in a real run. OUT keeps the runs, so a second call goes on where the first stopped.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
RULES = {"original": 'rule = "fixed"\nstop_early = false\nreplay = false\n', "default": ""}


def evolve(project: Path, *arguments: str) -> list[Json]:
    command = ["evolve", "-C", str(project), "--json", *arguments]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def make_project(source: Path, project: Path, gate: str, earlier: Path | None) -> None:
    """A project with no cycles, which has the trials of `earlier`."""
    staging = project.with_suffix(".part")
    shutil.rmtree(staging, ignore_errors=True)
    for part in ("tasks", "harness", "teacher-prompts", "splits"):
        shutil.copytree(source / part, staging / part, ignore=shutil.ignore_patterns("seal.json"))
    settings = re.sub(r"(?ms)^\[gate\].*?(?=^\[|\Z)", "", (source / "evolve.toml").read_text())
    (staging / "evolve.toml").write_text(f"{settings}\n[gate]\n{gate}")
    if earlier:
        shutil.copytree(earlier / "archive/traces", staging / "archive/traces")
        for file in (earlier / "archive").glob("ledger.sqlite*"):
            shutil.copy(file, staging / "archive")
    staging.rename(project)


def spent(trials: list[Json]) -> list[float]:
    """Student seconds, prompt tokens that were not cached, and output tokens."""
    costs = [trial["replay"]["paid"] if "replay" in trial else trial["cost"] for trial in trials]
    return [
        sum(cost["prefill_ms"] + cost["decode_ms"] for cost in costs) / 1000,
        sum(cost["prompt_tokens"] - cost["cached_tokens"] for cost in costs),
        sum(cost["output_tokens"] for cost in costs),
    ]


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,.0f}" if isinstance(cell, int | float) else str(cell) for cell in cells), "|")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    source, out = (Path(argument).resolve() for argument in sys.argv[1:])
    blocks = sorted(path for path in (source / "harness/blocks").glob("*.ts") if "// phase: A" in path.read_text())
    titles = "Rule,Harness,Verdict,Trials,Ties,Student seconds,Tokens read,Tokens written,Tools again,Verifiers again"
    row(*titles.split(","))
    row(*["---"] * len(titles.split(",")))
    for rule, gate in RULES.items():
        project: Path | None = None
        everything: list[Json] = []
        for block in blocks:
            earlier, project = project, out / rule / block.stem
            if not project.exists():
                make_project(source, project, gate, earlier)
            [record] = evolve(project, "lineage") or evolve(
                project, "cycle", "--phase", "A", "--yes", "--block", str(block)
            )
            trials, effort = evolve(project, "show", "A1", "--trials"), record["effort"]
            everything += trials
            reruns = effort["tools_rerun"], effort["verifiers_rerun"]
            row(rule, block.stem, record["reason"], len(trials), effort["ties"], *spent(trials), *reruns)
        if project:
            trials = evolve(project, "show", "start", "--trials")
            row(rule, "their parent", "", len(trials), "", *spent(trials), "", "")
            row(rule, "all", "", len(everything + trials), "", *spent(everything + trials), "", "")


if __name__ == "__main__":
    main()
