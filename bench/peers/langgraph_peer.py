"""LangGraph for Python: a StateGraph whose nodes call a ReAct agent, checkpointed to SQLite."""

import asyncio
import operator
import os
from functools import cache, partial
from typing import Annotated, Any, TypedDict

from dag import MAX_TURNS, Outputs, Step, prompt_for
from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from pydantic import SecretStr
from serve import RIG_URL, STORE, Job, serve

Shape = tuple[tuple[str, tuple[str, ...]], ...]


class State(TypedDict):
    steps: list[Step]
    outputs: Annotated[Outputs, operator.or_]


async def main() -> None:
    servers = MultiServerMCPClient({"rig": {"transport": "streamable_http", "url": f"{RIG_URL}/mcp"}})
    # One session for all calls: by default each call opens its own.
    async with servers.session("rig") as session, AsyncSqliteSaver.from_conn_string(STORE) as checkpointer:
        model = ChatOpenAI(model="rig", api_key=SecretStr("none"), base_url=f"{RIG_URL}/v1")
        agent = create_agent(model, await load_mcp_tools(session))

        async def node(index: int, state: State) -> dict[str, Outputs]:
            # As a subgraph, the agent inherits the checkpointer and saves every turn.
            step = state["steps"][index]
            reply = await agent.ainvoke({"messages": [{"role": "user", "content": prompt_for(step, state["outputs"])}]})
            return {"outputs": {step["id"]: reply["messages"][-1].text}}

        @cache
        def compiled(shape: Shape) -> Any:
            graph = StateGraph(State)
            for index, (name, needs) in enumerate(shape):
                graph.add_node(name, partial(node, index))
                graph.add_edge(list(needs) if len(needs) > 1 else next(iter(needs), START), name)
            return graph.compile(checkpointer=checkpointer)

        async def invoke(job: Job, start: State | None) -> object:
            graph = compiled(tuple((step["id"], tuple(step["needs"])) for step in job["steps"]))
            config = {"configurable": {"thread_id": job["id"]}, "recursion_limit": 2 * MAX_TURNS}
            return (await graph.ainvoke(start, config, durability="sync"))["outputs"]

        async def stored(_: Job) -> int:
            await checkpointer.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return os.path.getsize(STORE)

        await serve({
            "run": lambda job: invoke(job, {"steps": job["steps"], "outputs": {}}),
            "resume": lambda job: invoke(job, None),
            "bytes": stored,
        })


asyncio.run(main())
