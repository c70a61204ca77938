// Makes one call that needs approval with the official TypeScript SDK, and repeats
// it for as long as it is told to. It takes the URL and the text as its arguments,
// and a control grant's bearer on standard input.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const headers = { Authorization: `Bearer ${await text(process.stdin)}` };
const client = new Client({ name: "test", version: "0" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit: { headers } }));

const call = { name: "shell_send", arguments: { text: process.argv[3], enter: true, operation_id: randomUUID() } };
let progress = 0;
for (;;) {
  const result = await client.callTool(call, undefined, { onprogress: () => progress++ });
  if (!result.isError) break;
  assert.match(result.content[0].text, /Repeat exactly the same call/);
  console.log("held");
}
assert.ok(progress > 0, "no progress while the call was held");
await client.close();
