// @ts-check
// Calls the tool "refund" with the TypeScript SDK's client, which knows only the server's URL.
//
//	node agent.mjs URL USER CUSTOMER AMOUNT
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { signInAs } from "./signin.mjs";

const [url, user, customer, amount] = process.argv.slice(2);
const authProvider = signInAs(user, (code) => newTransport().finishAuth(code));
/** @returns {StreamableHTTPClientTransport} */
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });

const client = new Client({ name: "agent", version: "1" });
try {
  await client.connect(newTransport()).catch((/** @type {unknown} */ error) => {
    if (!(error instanceof UnauthorizedError)) throw error;
    return client.connect(newTransport()); // it has signed in meanwhile
  });
  const result = await client.callTool({ name: "refund", arguments: { customer, amount: Number(amount) } });
  for (const part of CallToolResultSchema.parse(result).content) if (part.type === "text") console.log(part.text);
} catch (error) {
  console.log(String(error).trim());
  process.exitCode = 1;
}
await client.close();
