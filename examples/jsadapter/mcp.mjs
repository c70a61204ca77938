// Reads which method, tool and arguments a JSON-RPC body names, and refuses a body
// that the server behind a gateway could read in another way.

import { need } from "./bytes.mjs";
import { array, object, string } from "./json.mjs";

const fold = (key) => key.toLowerCase().toUpperCase().toLowerCase().replaceAll("i\u0307", "i");

// Returns an object's members. No two keys may fold together, nor one to a known key.
function members(source, known = []) {
  const found = object(source);
  const keys = new Set([...found.keys(), ...known]);
  need(new Set([...keys].map(fold)).size === keys.size, "malformed", "keys differ only in case");
  return found;
}

function check(source) {
  if (source[0] === "{") members(source).forEach(check);
  if (source[0] === "[") array(source).forEach(check);
  if (source[0] === '"') string(source);
}

export function readMCP(body) {
  const message = members(body, ["jsonrpc", "id", "method", "params", "result", "error"]);
  message.forEach(check);
  need(string(message.get("jsonrpc") ?? "") === "2.0", "malformed", "not JSON-RPC 2.0");
  need(!message.has("result") && !message.has("error"), "malformed", "not a request");
  const id = message.get("id") ?? "0";
  need(id[0] === '"' || (Number.isSafeInteger(Number(id)) && String(Number(id)) === id), "malformed", "bad id");
  const method = string(message.get("method") ?? "");
  need(method !== "", "malformed", "no method");
  if (method !== "tools/call") return { method };
  const params = members(message.get("params") ?? "", ["name", "arguments", "_meta", "inputResponses", "requestState"]);
  const args = params.get("arguments") ?? "{}";
  need(args[0] === "{", "malformed", "the arguments are not an object");
  return { method, tool: string(params.get("name") ?? ""), arguments: args };
}
