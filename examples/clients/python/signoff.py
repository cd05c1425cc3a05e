"""Start a Tidemark run and approve its gate, with Temporal's SDK alone."""

import asyncio
import uuid

from temporalio.client import Client
from temporalio.envconfig import ClientConfig


async def main() -> None:
    # Reads the TEMPORAL_* variables that `tidemark env` prints.
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    run = await client.start_workflow(
        "RunWorkflow",
        {"workflow": "signoff", "inputs": {"version": "2.0.0"}},
        id=f"signoff-{uuid.uuid4()}",
        task_queue="tidemark",
    )

    envelope = await run.execute_update("wait")
    request = envelope["approval_request"]
    print(f"{envelope['status']}: {request['reason']}")

    await run.execute_update(
        "approval",
        {"approval_id": request["approval_id"], "approved": True, "reason": "tested"},
    )

    envelope = await run.result()
    print(f"{envelope['status']}: {envelope['output']}")


if __name__ == "__main__":
    asyncio.run(main())
