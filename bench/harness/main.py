"""Measure runtimes back to back, each on a fresh rig and store. One JSON line per measurement, then a table."""

import argparse
import json
import os
from contextlib import ExitStack
from pathlib import Path

from runtimes import PEERS, Peer, Tidemark
from stage import Json, Stage
from workloads import WORKLOADS

RUNTIMES = ["tidemark", *PEERS, "bare"]
TIMED = ["chain", "fan", "load", "long"]


def measure(env: Path, name: str, workload: str) -> Json:
    with ExitStack() as stack:
        stage = Stage(stack, env)
        result = WORKLOADS[workload](Tidemark(stage) if name == "tidemark" else Peer(stage, name))
        counts = stage.count()
    return {
        "runtime": name, "workload": workload, **result,
        "model_calls": counts["model"], "tool_calls": counts["tools"], "load_average": round(os.getloadavg()[0], 2),
    }


def cell(result: Json | None, ours: Json | None) -> str:
    """A figure and, in brackets, how many times as fast Tidemark was."""
    if result is None:
        return ""
    if not result.get("finished", True):
        return "failed"
    if ours is None or result is ours or result["workload"] not in TIMED:
        return f"{result['value']} {result['unit']}"
    ratio = result["value"] / ours["value"]
    return f"{result['value']} ({1 / ratio if result['workload'] == 'load' else ratio:.2f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", type=Path, help="the folder that bench/run filled")
    parser.add_argument("--runtimes", nargs="+", choices=RUNTIMES, default=RUNTIMES)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    args = parser.parse_args()
    results: dict[tuple[str, str], Json] = {}
    for workload in args.workloads:
        for name in args.runtimes:
            if name != "bare" or workload in ("chain", "fan", "load"):
                results[name, workload] = measure(args.env.resolve(), name, workload)
                print(json.dumps(results[name, workload]), flush=True)
    print("\n| Runtime | " + " | ".join(args.workloads) + " |\n|" + "---|" * (len(args.workloads) + 1))
    for name in args.runtimes:
        print(f"| {name} | " + " | ".join(cell(results.get((name, w)), results.get(("tidemark", w))) for w in args.workloads) + " |")


if __name__ == "__main__":
    main()
