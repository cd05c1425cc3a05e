"""One workflow per graph; Pydantic AI makes each model and tool call an activity."""

import asyncio

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from dag import MAX_TURNS, Outputs, Step, prompt_for
    from pydantic_agent import agent
    from pydantic_ai import UsageLimits
    from pydantic_ai.durable_exec.temporal import PydanticAIWorkflow


@workflow.defn
class Dag(PydanticAIWorkflow):
    __pydantic_ai_agents__ = (agent,)

    @workflow.run
    async def run(self, steps: list[Step]) -> Outputs:
        outputs: Outputs = {}

        async def one(step: Step) -> None:
            await workflow.wait_condition(lambda: all(need in outputs for need in step["needs"]))
            result = await agent.run(prompt_for(step, outputs), usage_limits=UsageLimits(request_limit=MAX_TURNS))
            outputs[step["id"]] = result.output

        await asyncio.gather(*map(one, steps))
        return outputs
