// Drives a bash behind grantshell with the official TypeScript SDK. It takes the
// URL as its argument and a control grant's bearer on standard input.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const headers = { Authorization: `Bearer ${await text(process.stdin)}` };
let open = 0; // requests without a response yet
const counted = (...args) => (open++, fetch(...args).finally(() => open--));
const client = new Client({ name: "test", version: "0" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit: { headers }, fetch: counted }));

async function call(name, args, options) {
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  assert.ok(!result.isError, JSON.stringify(result));
  return result.structuredContent;
}

// Listing also makes the client check each result against its schema.
assert.equal((await client.listTools()).tools.length, 5);
assert.deepEqual((await call("shell_status")).scopes, ["observe", "input"]);

const { status, cursor } = await call("shell_send", { text: "echo sum=$((40+2))", enter: true, operation_id: randomUUID() });
assert.equal(status, "delivered");
assert.equal((await call("shell_wait", { pattern: "sum=42", cursor })).outcome, "matched");
assert.match((await call("shell_output", { cursor })).text, /sum=42/);
assert.match((await call("shell_screen")).text, /sum=42/);

// This client cancels with a notification, and leaves its request open.
await assert.rejects(call("shell_wait", { pattern: "never" }, { signal: AbortSignal.timeout(2000) }));
for (const deadline = Date.now() + 30_000; open > 0; await sleep(20)) {
  assert.ok(Date.now() < deadline, "the cancelled wait is still running");
}

await client.close();
console.log("passed");
