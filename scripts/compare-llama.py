#!/usr/bin/env python3
"""Times real trials of the embedded student, then the same work in llama.cpp.

For each model call in the traces, llama.cpp keeps as many cached tokens, reads as many new ones and writes as
many, one at a time. It is not charged for tokenising or sampling. Run scripts/install-llama-native.sh first,
then run this with .tools/llama-native/venv/bin/python.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parent.parent / ".tools/llama-native"
os.environ["LLAMA_CPP_LIB_PATH"] = str(TOOLS / "build/bin")
sys.path.insert(0, str(TOOLS / "llama_cpp_python-0.3.38"))

from llama_cpp import Llama  # type: ignore[import-not-found]  # noqa: E402

Record = dict[str, Any]


@dataclass
class Seconds:
    prefill: float = 0.0
    decode: float = 0.0

    def total(self) -> float:
        return self.prefill + self.decode


def run_trials(evolve: Path, tasks: list[str], attempts: int) -> tuple[list[Record], int]:
    """The model's replies in the order made, and the number of threads that it used."""
    with tempfile.TemporaryDirectory() as project:

        def records(*arguments: str) -> list[Record]:
            output = subprocess.check_output([evolve, "--json", *arguments], cwd=project)
            return [json.loads(line) for line in output.splitlines()]

        records("init")
        ran = records("run", *tasks, "--harness", "start", "--attempts", str(attempts))
        steps = [step for trial in ran if "task_digest" in trial for step in records("trace", trial["id"])]
    return [step for step in steps if step["type"] == "reply"], int(steps[0]["conditions"]["student.threads"])


def repeat(replies: list[Record], threads: int, flash_attention: bool) -> Seconds:
    longest = max(reply["usage"]["prompt_tokens"] + reply["usage"]["output_tokens"] for reply in replies)
    llama = Llama(
        str(TOOLS / "model.gguf"),
        n_ctx=longest,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash_attention,
        verbose=False,
    )

    def read(*batches: int) -> float:
        started = time.perf_counter()
        for count in batches:
            llama.eval(range(1000 + llama.n_tokens, 1000 + llama.n_tokens + count))
        return time.perf_counter() - started

    read(8)  # Pages the weights in.
    seconds = Seconds()
    for usage in (reply["usage"] for reply in replies):
        llama.n_tokens = min(llama.n_tokens, usage["cached_tokens"])
        read(usage["cached_tokens"] - llama.n_tokens)  # What only the embedded student had cached is free.
        seconds.prefill += read(usage["prompt_tokens"] - usage["cached_tokens"])
        seconds.decode += read(*[1] * (usage["output_tokens"] - 1))  # The prompt's pass gives the first token.
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evolve", type=Path, help="a release build")
    parser.add_argument("tasks", nargs="+", help="starter task ids")
    parser.add_argument("--attempts", type=int, default=1)
    arguments = parser.parse_args()

    replies, threads = run_trials(arguments.evolve.resolve(), arguments.tasks, arguments.attempts)
    trials = len(arguments.tasks) * arguments.attempts
    prompt, cached, written = (
        sum(reply["usage"][f"{kind}_tokens"] for reply in replies) for kind in ("prompt", "cached", "output")
    )
    print(f"{trials} trials, {len(replies)} calls, {threads} threads")
    print(f"a trial reads {(prompt - cached) / trials:.0f} new tokens and writes {written / trials:.0f}")

    def report(name: str, seconds: Seconds) -> float:
        speeds = f"prefill {(prompt - cached) / seconds.prefill:.0f}, decode {written / seconds.decode:.0f} tokens/s"
        print(f"{name}: {seconds.total() / trials:.2f} s a trial; {speeds}", flush=True)
        return seconds.total()

    stages = (sum(reply["timing"][stage] for reply in replies) / 1000 for stage in ("prefill_ms", "decode_ms"))
    embedded = report("embedded", Seconds(*stages))
    best = min(report(f"llama.cpp, flash attention {on}", repeat(replies, threads, on)) for on in (True, False))
    print(f"embedded takes {embedded / best:.2f} times llama.cpp's best")


if __name__ == "__main__":
    main()
