"""The agent of the Pydantic AI peer. It is built once, outside the workflow sandbox."""

from datetime import timedelta

from pydantic_ai import Agent
from pydantic_ai.durable_exec.temporal import TemporalDurability
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from serve import RIG_URL

agent = Agent(
    OpenAIChatModel("rig", provider=OpenAIProvider(base_url=f"{RIG_URL}/v1", api_key="none")),
    name="bench",
    toolsets=[MCPToolset(f"{RIG_URL}/mcp", id="rig")],
    # The time-out is also how long a lost call takes to be noticed.
    capabilities=[TemporalDurability(activity_config={"start_to_close_timeout": timedelta(seconds=20)})],
)
