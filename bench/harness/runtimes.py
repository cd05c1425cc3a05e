"""What is measured: Tidemark through its REST API, and each peer through the interface of peers/serve.ts."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from typing import Any

from stage import HOST, RUN_TIMEOUT_S, Json, Stage, free_port, request, wait_until

SOURCES = Path(__file__).resolve().parent.parent / "peers"

TEMPORAL_TUNING = [
    "--dynamic-config-value=history.transferProcessorMaxPollRPS=2000",
    "--dynamic-config-value=matching.numTaskqueueReadPartitions=1",
    "--dynamic-config-value=matching.numTaskqueueWritePartitions=1",
    "--sqlite-pragma=journal_mode=WAL",
    "--sqlite-pragma=synchronous=FULL",
]
PEERS = ["langgraph", "langgraph-fsync", "dbos", "temporal-stock", "temporal-tuned", "temporal-lean", "langgraph-py", "pydantic-ai"]


class RunError(Exception):
    """The runtime reported that a run failed."""


class Runtime(ABC):
    # calls is false for a runtime whose steps are empty.
    calls = True

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.start()

    def start(self) -> None:
        self.port = free_port()
        self.worker = self.stage.spawn(self.port, self.command())
        self.stage.stack.callback(self.worker.kill)  # its state is disposable

    @abstractmethod
    def command(self) -> list[Any]: ...

    @abstractmethod
    def run(self, job: Json) -> Json:
        """Run a job, and return each step's answer."""

    @abstractmethod
    def resume(self, job: Json) -> Json:
        """Finish a job that was started before the worker was killed."""

    @abstractmethod
    def stored(self) -> int:
        """Durable bytes so far."""


class Peer(Runtime):
    def __init__(self, stage: Stage, name: str) -> None:
        self.program, _, self.variant = name.partition("-")
        self.calls = name != "bare"
        if self.program in ("langgraph", "bare"):
            self.store = str(stage.data / "store.db")
        else:
            self.store = postgres(stage) if self.program == "dbos" else temporal(stage, tuned=self.variant != "stock")
        super().__init__(stage)

    def command(self) -> list[Any]:
        env, arguments = self.stage.env, [self.port, self.stage.rig_url, self.store, self.variant]
        if self.program == "bare":
            return [env / "bare", self.port, self.store]
        if self.variant in ("py", "ai"):
            return [env / self.program / "bin" / "python", SOURCES / f"{self.program}_peer.py", *arguments]
        for source in SOURCES.glob("*.ts"):
            shutil.copy(source, env / "node")
        return [env / "env" / "bin" / "node", env / "node" / f"{self.program}.ts", *arguments]

    def ask(self, action: str, body: Json) -> Any:
        reply = request(self.port, f"/{action}", body)
        if "error" in reply:
            raise RunError(reply["error"])
        return reply["result"]

    def run(self, job: Json) -> Json:
        return dict(self.ask("run", job))

    def resume(self, job: Json) -> Json:
        return dict(self.ask("resume", job))

    def stored(self) -> int:
        return int(self.ask("bytes", {}))


def temporal(stage: Stage, tuned: bool) -> str:
    cli, port = stage.env / "env" / "bin" / "temporal", free_port()
    stage.spawn(port, [
        cli, "server", "start-dev", "--headless", "--ip", HOST, "--port", port,
        "--db-filename", stage.data / "temporal.db", "--log-level", "error", *(TEMPORAL_TUNING if tuned else []),
    ])
    health = [str(cli), "operator", "namespace", "describe", "-n", "default", "--address", f"{HOST}:{port}"]
    wait_until(lambda: subprocess.run(health, capture_output=True, check=False).returncode == 0, "Temporal")
    return f"{HOST}:{port}"


def postgres(stage: Stage) -> str:
    tools, port = stage.env / "env" / "bin", free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    if user:
        shutil.chown(stage.data, user)
    init = [str(tools / "initdb"), "-D", "pg", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"]
    subprocess.run(init, cwd=stage.data, user=user, check=True, stdout=sys.stderr)
    stage.spawn(port, [tools / "postgres", "-D", "pg", "-h", HOST, "-p", port, "-k", ""], user)
    ready = [str(tools / "pg_isready"), "-qh", HOST, "-p", str(port)]
    wait_until(lambda: subprocess.run(ready, check=False).returncode == 0, "PostgreSQL")
    return f"postgresql://postgres@{HOST}:{port}/bench"


class Tidemark(Runtime):
    """`tidemark serve` with default settings. Each shape of job is one stored definition, whose inputs are the prompts."""

    def __init__(self, stage: Stage) -> None:
        self.home = stage.data / "home"
        self.home.mkdir()
        self.definitions: dict[str, str] = {}
        super().__init__(stage)

    def command(self) -> list[Any]:
        (self.home / "engine.json").unlink(missing_ok=True)
        (self.home / "config.yaml").write_text(json.dumps({
            "listen": f"{HOST}:{self.port}",
            "models": {"default": {"base_url": f"{self.stage.rig_url}/v1"}},
            "mcpServers": {"rig": {"url": f"{self.stage.rig_url}/mcp"}},
        }))
        return [self.stage.env / "tidemark", "--home", self.home, "serve"]

    def start(self) -> None:
        super().start()
        info = self.home / "engine.json"
        wait_until(info.exists, "the engine")
        self.headers = {"Authorization": "Bearer " + json.loads(info.read_text())["token"], "Content-Type": "application/json"}

    def api(self, path: str, body: Json | None = None) -> Any:
        return request(self.port, "/api" + path, body, self.headers)

    def workflow(self, steps: list[Json]) -> str:
        shape = json.dumps([(step["id"], step["needs"]) for step in steps])
        if shape not in self.definitions:
            name = f"shape-{len(self.definitions)}"
            definition = {
                "name": name,
                "inputs": {step["id"]: {"type": "string"} for step in steps},
                "defaults": {"max_turns": 1000},
                "steps": [{"id": s["id"], "task": "{{ inputs." + s["id"] + " }}", "depends_on": s["needs"], "tools": ["rig/*"]} for s in steps],
                "output": {step["id"]: "{{ steps." + step["id"] + ".output }}" for step in steps},
            }
            report = self.api("/catalog", {"files": [{"path": name + ".json", "content": json.dumps(definition)}]})
            if report.get("refused", 1):
                raise RunError(report)
            self.definitions[shape] = name
        return self.definitions[shape]

    def run(self, job: Json) -> Json:
        inputs = {step["id"]: step["prompt"] for step in job["steps"]}
        envelope = self.api("/runs", {"workflow": self.workflow(job["steps"]), "inputs": inputs, "key": job["id"], "wait_seconds": RUN_TIMEOUT_S})
        # Only the crash workload waits: for approval of its charge, and then to hear whether that went through.
        while envelope.get("status") == "waiting":
            asked = envelope["approval_request"]
            self.api("/approvals/" + asked["approval_id"], {"decision": "done" if asked["kind"] == "unknown_outcome" else "approved"})
            envelope = self.api(f"/runs/{envelope['run_id']}?wait_seconds={RUN_TIMEOUT_S}")
        if envelope.get("status") != "completed":
            raise RunError(envelope)
        return dict(json.loads(envelope["output"]))

    def resume(self, job: Json) -> Json:
        return self.run(job)  # the same key gives the same run

    def stored(self) -> int:
        total = 0
        for path in self.home.glob("*.db"):
            with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
                total += db.execute("SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()").fetchone()[0]
        return total
