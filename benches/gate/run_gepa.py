"""Runs the real GEPA package, with its defaults, in the benchmark's simulated world.

Usage: run_gepa.py WORLD_JSON FIRST_SEED RUNS. Prints one JSON line for each campaign.
"""

import json
import math
import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, ProposalFn
from gepa.core.result import GEPAResult

Candidate = dict[str, str]
Dataset = Mapping[str, Sequence[Mapping[str, Any]]]


def logistic(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@dataclass(frozen=True)
class Harness:
    logits: list[float]
    kinds: tuple[int, ...]


class Silent:
    def log(self, message: str) -> None:
        pass


class Simulation:
    """GEPA's adapter and its proposer. A candidate's text is an index into `harnesses`."""

    # Without this attribute GEPA never calls the proposer, and returns the seed as if it had searched.
    propose_new_texts: ProposalFn | None = None

    def __init__(self, world: dict[str, Any], seed: int) -> None:
        self.world = world
        # GEPA seeds a generator of its own with the plain number.
        self.random = random.Random(f"world {seed}")
        self.trials = 0
        logits = [self.draw(world["targets"]) for _ in range(world["dev"] + world["val"])]
        self.harnesses = [Harness(logits, ())]

    def draw(self, normal: Mapping[str, float]) -> float:
        return self.random.gauss(normal["mean"], normal["deviation"])

    def changed(self, logits: list[float], kind: int) -> list[float]:
        return [logit + self.draw(self.world["blocks"][kind]["targets"]) for logit in logits]

    def harness(self, candidate: Candidate) -> Harness:
        return self.harnesses[int(candidate["harness"])]

    def proposals(self) -> int:
        return len(self.harnesses) - 1

    def evaluate(
        self, batch: list[int], candidate: Candidate, capture_traces: bool = False
    ) -> EvaluationBatch[float, float]:
        self.trials += len(batch)
        logits = self.harness(candidate).logits
        scores = [float(self.random.random() < logistic(logits[task])) for task in batch]
        return EvaluationBatch(outputs=scores, scores=scores, trajectories=scores if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: Candidate, eval_batch: EvaluationBatch[float, float], components_to_update: list[str]
    ) -> Dataset:
        return {name: [{"score": score} for score in eval_batch.scores] for name in components_to_update}

    def propose(
        self, candidate: Candidate, reflective_dataset: Dataset, components_to_update: list[str]
    ) -> Candidate:
        parent = self.harness(candidate)
        [kind] = self.random.choices(range(len(self.world["blocks"])), self.world["shares"])
        self.harnesses.append(Harness(self.changed(parent.logits, kind), (*parent.kinds, kind)))
        return {"harness": str(self.proposals())}

    def lift(self, harness: Harness) -> float:
        before = after = [self.draw(self.world["targets"]) for _ in range(self.world["unseen"])]
        for kind in harness.kinds:
            after = self.changed(after, kind)
        return 100 * (sum(map(logistic, after)) - sum(map(logistic, before))) / len(before)


def campaign(world: dict[str, Any], seed: int) -> dict[str, Any]:
    simulation = Simulation(world, seed)
    tasks = list(range(world["dev"] + world["val"]))
    result: GEPAResult[float, int] = optimize(
        seed_candidate={"harness": "0"},
        trainset=tasks[: world["dev"]],
        valset=tasks[world["dev"] :],
        adapter=simulation,
        custom_candidate_proposer=simulation.propose,
        max_metric_calls=int(world["budget"]),
        stop_callbacks=lambda gepa_state: simulation.proposals() >= world["most_proposals"],
        logger=Silent(),
        seed=seed,
    )
    if simulation.proposals() == 0:
        sys.exit("GEPA made no proposal, so its result would mean nothing")
    best = simulation.harness(result.candidates[result.best_idx])
    return {
        "lift": simulation.lift(best),
        "trials": simulation.trials,
        "proposals": simulation.proposals(),
        "kept": [best.kinds.count(kind) for kind in range(len(world["blocks"]))],
    }


def main() -> None:
    world, first_seed, runs = map(json.loads, sys.argv[1:])
    for seed in range(first_seed, first_seed + runs):
        print(json.dumps(campaign(world, seed)))


if __name__ == "__main__":
    main()
