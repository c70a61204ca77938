// @ts-check
// Calls a tool that needs approval and asks where to deploy, with the official TypeScript
// SDK and its default timeout. It repeats the call for as long as it is told to, and prints
// the result. It takes the URL and the tool as its arguments, and a bearer on standard input.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, name] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${await text(process.stdin)}` };
const client = new Client({ name: "test", version: "0" }, { capabilities: { elicitation: {} } });
let questions = 0;
client.setRequestHandler(ElicitRequestSchema, () => {
  questions++;
  return { action: "accept", content: { to: "production" } };
});
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));

/** @returns {Promise<string>} */
async function call() {
  const [first] = CallToolResultSchema.parse(await client.callTool({ name, arguments: { build: "v7" } })).content;
  assert.ok(first.type === "text");
  return first.text;
}

let result = await call();
while (/repeat exactly the same call/i.test(result)) result = await call();
assert.equal(questions, 1);
console.log(result);
await client.close();
