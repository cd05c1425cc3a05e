"""The graph that the Python peers run. Safe to import from Temporal workflow code."""

from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12

MAX_TURNS = 1000

Outputs = dict[str, str]


class Step(TypedDict):
    id: str
    prompt: str
    needs: list[str]


def prompt_for(step: Step, outputs: Outputs) -> str:
    """A step's prompt: its predecessors' answers, then its own text."""
    return "\n".join([*(outputs[need] for need in step["needs"]), step["prompt"]])
