// Lists the tools and delegates a goal with the reference MCP client, then prints what it saw.
// Usage: mcp_client.cjs TASK http URL TOKEN | mcp_client.cjs TASK stdio BINARY
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main(task, kind, target, token) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    kind === "http"
      ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
      : new StdioClientTransport({ command: target, args: ["mcp"], env: process.env }),
  );
  const { tools } = await client.listTools();
  const progress = [];
  const result = await client.callTool({ name: "graph_orchestrate", arguments: { task, allowed_tools: ["rig/lookup"] } }, undefined, {
    onprogress: (update) => progress.push(update.progress),
  });
  await client.close();
  console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), progress, envelope: result.structuredContent }));
}

main(...process.argv.slice(2));
