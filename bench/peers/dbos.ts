// DBOS: an AI SDK agent loop whose model and tool calls are steps. Each agent
// is a child workflow, as DBOS requires of sequences that run side by side.
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { generateText, stepCountIs, type ToolSet, wrapLanguageModel } from "ai";
import pg from "pg";
import { MAX_TURNS, runDag, type Outputs, type Step } from "./dag.ts";
import { rigUrl, serve, store } from "./serve.ts";

const model = wrapLanguageModel({
  model: createOpenAICompatible({ name: "rig", baseURL: `${rigUrl}/v1` })("rig"),
  middleware: {
    wrapGenerate: ({ doGenerate }) =>
      DBOS.runStep(async () => ({ ...(await doGenerate()), request: undefined, response: undefined }), { name: "model" }),
  },
});

const mcp = await createMCPClient({ transport: { type: "http", url: `${rigUrl}/mcp` } });
const found = await mcp.tools();
for (const [name, tool] of Object.entries(found)) {
  const { execute } = tool;
  tool.execute = (input, options) => DBOS.runStep(async () => (await execute(input, options)) as never, { name });
}
const tools = found as ToolSet;

const agent = DBOS.registerWorkflow(
  async (prompt: string) => (await generateText({ model, tools, prompt, stopWhen: stepCountIs(MAX_TURNS) })).text,
  { name: "agent" },
);
// Children start in the same order on replay for chains and single fans, the only shapes used here.
const dag = DBOS.registerWorkflow((steps: Step[]) => runDag(steps, agent), { name: "dag" });

DBOS.setConfig({ name: "bench", systemDatabaseUrl: store, enableOTLP: false, logLevel: "warn" });
await DBOS.launch();
const pool = new pg.Pool({ connectionString: store });

serve({
  run: ({ id, steps }) => DBOS.withNextWorkflowID(id, () => dag(steps)),
  resume: ({ id }) => DBOS.retrieveWorkflow<Outputs>(id).getResult(),
  bytes: async () => Number((await pool.query("select pg_database_size(current_database()) as n")).rows[0].n),
});
