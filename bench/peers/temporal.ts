// Temporal's own agent integration for TypeScript: the AI SDK plugin.
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { AiSdkPlugin } from "@temporalio/ai-sdk";
import { Client, Connection } from "@temporalio/client";
import { NativeConnection, Worker } from "@temporalio/worker";
import { wrapProvider } from "ai";
import { rigUrl, serve, store as address, variant } from "./serve.ts";

const taskQueue = "bench";
const lean = variant === "lean";

const provider = createOpenAICompatible({ name: "rig", baseURL: `${rigUrl}/v1` });
// By default each model activity's result carries a copy of its request.
const leanProvider = wrapProvider({
  provider,
  languageModelMiddleware: {
    wrapGenerate: async ({ doGenerate }) => ({ ...(await doGenerate()), request: undefined, response: undefined }),
  },
});

async function connect() {
  const client = await createMCPClient({ transport: { type: "http", url: `${rigUrl}/mcp` } });
  // The plugin asks for the tool list before every call; answer from memory.
  const tools = await client.tools();
  return Object.assign(client, { tools: async () => tools });
}

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: `${import.meta.dirname}/temporal-workflows.ts`,
  // The AI SDK has a dynamic import, and the workflow sandbox loads one chunk only.
  bundlerOptions: { webpackConfigHook: (config) => ({ ...config, output: { ...config.output, asyncChunks: false } }) },
  plugins: [new AiSdkPlugin({ modelProvider: lean ? leanProvider : provider, mcpClientFactories: { rig: connect } })],
});
const { workflow } = new Client({ connection: await Connection.connect({ address }) });
const started: string[] = [];

serve({
  run({ id, steps }) {
    started.push(id);
    return workflow.execute("dag", { taskQueue, workflowId: id, args: [steps, lean] });
  },
  resume: ({ id }) => workflow.getHandle(id).result(),
  async bytes() {
    const runs = await Promise.all(started.map((id) => workflow.getHandle(id).describe()));
    return runs.reduce((sum, run) => sum + (run.historySize ?? 0), 0);
  },
});
await worker.run();
