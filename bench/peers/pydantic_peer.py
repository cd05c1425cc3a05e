"""Pydantic AI on Temporal, through its own plugin."""

import asyncio

from pydantic_agent import agent
from pydantic_ai.durable_exec.temporal import PydanticAIPlugin
from pydantic_workflow import Dag
from serve import STORE, Job, serve
from temporalio.client import Client
from temporalio.worker import Worker

QUEUE = "bench"


async def main() -> None:
    client = await Client.connect(STORE, plugins=[PydanticAIPlugin()])
    started: list[str] = []

    async def run(job: Job) -> object:
        started.append(job["id"])
        return await client.execute_workflow(Dag.run, job["steps"], id=job["id"], task_queue=QUEUE)

    async def stored(_: Job) -> int:
        runs = [await client.get_workflow_handle(name).describe() for name in started]
        return sum(run.raw_info.history_size_bytes for run in runs)

    # Entering the agent keeps one MCP session open for all activities.
    async with agent, Worker(client, task_queue=QUEUE, workflows=[Dag]):
        await serve({"run": run, "resume": lambda job: client.get_workflow_handle(job["id"]).result(), "bytes": stored})


asyncio.run(main())
