// Nested JSON with keys that nobody declared, as in a reply or an MCP body. A declared
// message is read by strict.mjs.
//
// JSON.parse keeps the last of two equal keys, rounds large integers and lets
// lone surrogates through. So here it checks the grammar, and each value stays
// source text until its reader says what type it must have.

import { need, orRefuse } from "./bytes.mjs";

const TOKEN = /"(?:[^"\\]|\\.)*"|[{}[\],:]|[^"{}[\],:]+/gs;

// Splits an array into its elements, or an object into keys and values in turn.
function split(source, opener) {
  orRefuse(() => JSON.parse(source), "malformed", "not JSON");
  source = source.trim();
  need(source[0] === opener, "malformed", opener === "{" ? "want an object" : "want an array");
  const parts = [""];
  let depth = 0;
  for (const [token] of source.slice(1, -1).matchAll(TOKEN)) {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (depth === 0 && (token === "," || token === ":")) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim()).filter((part) => part !== "");
}

export const array = (source) => split(source, "[");

/** Returns a Map, in which "__proto__" is a key like any other. */
export function object(source) {
  const parts = split(source, "{");
  const members = new Map();
  for (let i = 0; i < parts.length; i += 2) {
    const key = string(parts[i]);
    need(!members.has(key), "malformed", "a key comes twice");
    members.set(key, parts[i + 1]);
  }
  return members;
}

export function string(source) {
  need(source[0] === '"', "malformed", "want a string");
  const text = JSON.parse(source);
  need(!/\p{Cs}/u.test(text), "malformed", "a lone surrogate");
  return text;
}

export function boolean(source) {
  need(source === "true" || source === "false", "malformed", "want true or false");
  return source === "true";
}

export const stringify = (value) => JSON.stringify(value).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
