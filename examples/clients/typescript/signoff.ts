// Start a Tidemark run and approve its gate, with Temporal's SDK alone.

import { randomUUID } from "node:crypto";
import { Client, Connection } from "@temporalio/client";
import { loadClientConnectConfig } from "@temporalio/envconfig";

interface Envelope {
  status: "running" | "waiting" | "completed" | "failed" | "cancelled";
  output: string;
  approval_request: { approval_id: string; reason: string } | null;
}

interface Approval {
  approval_id: string;
  approved: boolean;
  reason?: string;
}

type RunWorkflow = (request: { workflow: string; inputs?: object }) => Promise<Envelope>;

// Reads the TEMPORAL_* variables that `tidemark env` prints.
const { connectionOptions, namespace } = loadClientConnectConfig();
const connection = await Connection.connect(connectionOptions);
const client = new Client({ connection, namespace });

const run = await client.workflow.start<RunWorkflow>("RunWorkflow", {
  args: [{ workflow: "signoff", inputs: { version: "2.0.0" } }],
  workflowId: `signoff-${randomUUID()}`,
  taskQueue: "tidemark",
});

const { status, approval_request: request } = await run.executeUpdate<Envelope, []>("wait");
if (request) {
  console.log(`${status}: ${request.reason}`);
  await run.executeUpdate<unknown, [Approval]>("approval", {
    args: [{ approval_id: request.approval_id, approved: true, reason: "tested" }],
  });
}

const envelope = await run.result();
console.log(`${envelope.status}: ${envelope.output}`);
await connection.close();
