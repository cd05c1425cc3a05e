"""The workloads. A step is an agent that makes four lookups of 1 KiB, one a turn, and then answers."""

import base64
import json
import statistics
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from runtimes import RunError, Runtime
from stage import Json, request, wait_until

WARM_UP_S = 8
LOAD_CLIENTS, LOAD_S = 16, 15


def answer(name: str) -> str:
    return f"<answer of {name}>"


def step(name: str, needs: list[str], turns: list[Json]) -> Json:
    token = base64.urlsafe_b64encode(json.dumps({"turns": turns}, separators=(",", ":")).encode())
    return {"id": name, "needs": needs, "prompt": "RIG:" + token.decode().rstrip("=")}


def lookups(key: str, count: int, size: int) -> Json:
    return {"calls": [{"name": "lookup", "args": {"key": key, "bytes": size}}], "repeat": count}


def agent_step(name: str, needs: list[str], count: int = 4, size: int = 1024) -> Json:
    return step(name, needs, [lookups(f"{uuid.uuid4().hex[:8]}-$n", count, size), {"text": answer(name)}])


def job(steps: list[Json]) -> Json:
    return {"id": uuid.uuid4().hex, "steps": steps}


def chain_job(length: int) -> Json:
    return job([agent_step(f"s{i}", [f"s{i - 1}"] if i else []) for i in range(length)])


def fan_job(width: int) -> Json:
    names = [f"s{i}" for i in range(width)]
    return job([*(agent_step(n, []) for n in names), step("join", names, [{"echo_prompt": True}])])


def timed(r: Runtime, work: Json) -> float:
    """Run a job, check that every step answered, and return the seconds it took."""
    start = time.perf_counter()
    outputs = r.run(work)
    seconds = time.perf_counter() - start
    for s in work["steps"] if r.calls else []:
        for name in s["needs"] if s["id"] == "join" else [s["id"]]:
            if answer(name) not in outputs[s["id"]]:
                raise AssertionError(f"step {s['id']} answered {outputs[s['id']]!r}")
    return seconds


def warm_up(r: Runtime) -> None:
    deadline = time.monotonic() + WARM_UP_S
    while time.monotonic() < deadline:
        timed(r, chain_job(3))
    r.stage.reset()


def expect(r: Runtime, model: int, tools: int) -> None:
    r.stage.expect(model * r.calls, tools * r.calls)


def median_ms(r: Runtime, make: Callable[[], Json], runs: int, model: int, tools: int) -> Json:
    warm_up(r)
    times = [round(timed(r, make()) * 1000) for _ in range(runs)]
    expect(r, model * runs, tools * runs)
    return {"value": statistics.median(times), "unit": "ms", "runs": runs, "min": min(times), "max": max(times)}


def chain(r: Runtime) -> Json:
    return median_ms(r, lambda: chain_job(10), runs=7, model=50, tools=40)


def fan(r: Runtime) -> Json:
    return median_ms(r, lambda: fan_job(50), runs=5, model=251, tools=200)


def load(r: Runtime) -> Json:
    warm_up(r)
    start = time.monotonic()

    def client(_: int) -> int:
        steps = 0
        while time.monotonic() - start < LOAD_S:
            timed(r, chain_job(3))
            steps += 3
        return steps

    with ThreadPoolExecutor(LOAD_CLIENTS) as pool:
        steps = sum(pool.map(client, range(LOAD_CLIENTS)))
    seconds = time.monotonic() - start
    expect(r, 5 * steps, 4 * steps)
    return {"value": round(steps / seconds, 1), "unit": "steps/s"}


def long(r: Runtime) -> Json:
    warm_up(r)
    before, start = r.stored(), time.monotonic()
    outcome: Json = {"finished": True}
    try:
        timed(r, job([agent_step("s0", [], count=100, size=5120)]))
        expect(r, 101, 100)
    except (RunError, TimeoutError) as error:
        outcome = {"finished": False, "error": str(error)}
    seconds = round(time.monotonic() - start, 3)
    return {"value": seconds, "unit": "s", "durable_bytes": r.stored() - before, **outcome}


def crash(r: Runtime) -> Json:
    """kill -9 one second into a three-second charge, restart, and count the charges."""
    charge = {"calls": [{"name": "charge", "args": {"order": "A", "amount": 1, "delay_ms": 3000}}], "vary_args": True}
    doomed = job([step("s0", [], [lookups("before", 1, 64), charge, {"text": answer("s0")}])])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(r.run, doomed)  # fails when the worker dies
        wait_until(lambda: "charge" in r.stage.count()["by_tool"], "the first charge")
        time.sleep(1)
        r.worker.kill()
    r.start()
    finished = r.resume(doomed) == {"s0": answer("s0")}
    by_tool = r.stage.count()["by_tool"]
    return {"value": by_tool["charge"], "unit": "charges", "lookups": by_tool["lookup"], "finished": finished}


def canary(r: Runtime) -> Json:
    """Search the stored files for a tool's result, which appears in no prompt or script."""
    call = {"name": "lookup", "arguments": {"key": "canary", "bytes": 48}}
    reply = request(r.stage.rig, "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    secret = reply["result"]["content"][0]["text"].encode()
    r.stage.reset()
    timed(r, job([step("s0", [], [lookups("canary", 1, 48), {"text": answer("s0")}])]))
    expect(r, 2, 1)
    found = any(secret in f.read_bytes() for f in r.stage.data.rglob("*") if f.is_file())
    return {"value": found, "unit": "stored in clear"}


WORKLOADS = {w.__name__: w for w in (chain, fan, load, long, crash, canary)}
