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

// Inside an argument, keys that differ in case are data, so there read is object.
function walk(source, read) {
  if (source[0] === "{") read(source).forEach((value) => walk(value, read));
  if (source[0] === "[") array(source).forEach((value) => walk(value, read));
  if (source[0] === '"') string(source);
}
const check = (source) => walk(source, members);

// The keys of params that decide what a method acts on, and their types.
const optional = (read) => (source) => source === "null" || read(source);
const shape = (types) =>
  optional((source) => members(source, Object.keys(types)).forEach((value, key) => (Object.hasOwn(types, key) ? types[key] : check)(value)));
const data = optional((source) => members(source).forEach((value) => walk(value, object)));
const named = { name: string, arguments: data, inputResponses: check, requestState: check };
const PARAMS = new Map([
  ["tools/call", named],
  ["prompts/get", named],
  ...["read", "subscribe", "unsubscribe"].map((verb) => [`resources/${verb}`, { uri: string }]),
  ["completion/complete", { ref: shape({ name: string, uri: string }) }],
  ["subscriptions/listen", { notifications: shape({ resourceSubscriptions: optional((list) => array(list).map(string)) }) }],
]);

export function readMCP(body) {
  const message = members(body, ["jsonrpc", "id", "method", "params", "result", "error"]);
  message.forEach((value, key) => key === "params" || check(value));
  need(string(message.get("jsonrpc") ?? "") === "2.0", "malformed", "not JSON-RPC 2.0");
  const id = message.get("id") ?? "0";
  need(id[0] === '"' || (Number.isSafeInteger(Number(id)) && String(Number(id)) === id), "malformed", "bad id");
  const method = string(message.get("method") ?? '""');
  const kinds = ["method", "result", "error"].filter((key) => message.has(key));
  need(kinds.length === 1 && (message.has("method") ? method !== "" : message.has("id")), "malformed", "not one kind of message");
  const source = message.get("params") ?? "null";
  shape({ _meta: shape({}), ...PARAMS.get(method) })(source);
  if (method !== "tools/call") return { method };
  const params = source === "null" ? new Map() : object(source);
  const args = params.get("arguments") ?? "null";
  return { method, tool: string(params.get("name") ?? '""'), arguments: args === "null" ? "{}" : args };
}
