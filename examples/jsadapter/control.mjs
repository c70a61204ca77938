// Requests on the control line. Free text travels only inside base64, where it
// cannot end a field or a line.

import { define } from "../../strict/js/strict.mjs";
import { MAX_INT64, Refusal, base64url, digits, fromBase64url, fromUTF8, need, plainText, utf8 } from "./bytes.mjs";

const MAX_LINE = 2048;
const MAX_BLOB = 1536;

const grantV2 = define(`{"format":"grantwire strict v1","name":"grant-v2","max_size":${MAX_BLOB},"fields":[
  {"key":"label","presence":"required","type":"text","most":256},
  {"key":"scopes","presence":"required","type":"text","most":128},
  {"key":"ttl","presence":"required","type":"int","min":"0","max":"${MAX_INT64}"}]}`);

const PRESETS = new Map([
  ["observe", ["observe"]],
  ["control", ["observe", "input"]],
  ["controlInterrupt", ["observe", "input", "interrupt"]],
]);

// Returns the name of the preset that text names or spells out.
function preset(text) {
  need(utf8(text).length <= 128, "bad-scopes", "want at most 128 bytes");
  if (PRESETS.has(text)) return text;
  const asked = new Set(text.split(","));
  for (const [name, scopes] of PRESETS) {
    if (scopes.length === asked.size && scopes.every((scope) => asked.has(scope))) return name;
  }
  throw new Refusal("bad-scopes", "want a preset, or a list of its scopes");
}

function grant({ label, scopes, ttl }) {
  return {
    verb: "grant",
    label: plainText(label, 0, 256, "bad-label"),
    scopes: PRESETS.get(preset(scopes)),
    ttl: digits(ttl, MAX_INT64, "bad-ttl"),
  };
}

export function grantID(text) {
  need(/^[A-Za-z0-9_-]{22}$/.test(text), "malformed", "not a grant id");
  return text;
}

export const password = (text) => plainText(text, 1, 1024, "bad-password");

const dimension = (text) => digits(text, 65535n, "malformed");

/**
 * Reads a request from all the bytes that came with its line. Do not hand it the
 * output of a line reader: bytes after the LF are the sign of a forged line.
 */
export function decodeRequest(wire, { legacy = false } = {}) {
  need(wire.length <= MAX_LINE, "too-large", "the line is too long");
  need(wire.length > 0 && wire.indexOf(0x0a) === wire.length - 1, "malformed", "want one whole line");
  const fields = fromUTF8(wire, "malformed").replace(/\r?\n$/, "").split(" ");
  need(!fields.includes(""), "malformed", "want one space between fields");
  const verb = fields.splice(0, fields[0] === "mcp" ? 2 : 1).join(" ");
  const want = (...counts) => need(counts.includes(fields.length), "malformed", "the wrong number of fields");

  switch (verb) {
    case "ping":
    case "stop":
    case "attach":
    case "mcp list":
    case "mcp revoke-all":
      want(0);
      return { verb: verb.replace("mcp ", "") };
    case "resize":
      want(2);
      return { verb, cols: dimension(fields[0]), rows: dimension(fields[1]) };
    case "rotate":
      want(1);
      return { verb, password: password(fromUTF8(fromBase64url(fields[0], "malformed"), "bad-password")) };
    case "mcp revoke":
      want(1);
      return { verb: "revoke", grant_id: grantID(fields[0]) };
    case "mcp grant-v2": {
      want(1);
      need(fields[0].length <= MAX_BLOB, "too-large", "the blob is too long");
      const { label, scopes, ttl } = grantV2.decode(fromBase64url(fields[0], "malformed"));
      return grant({ label, scopes, ttl: String(ttl) });
    }
    case "mcp grant": {
      if (!legacy) break;
      want(2, 3);
      const [label, scopes, ttl = "0"] = fields;
      // Not \s, which takes in U+FEFF and leaves out U+0085.
      need(!/\p{White_Space}/u.test(label), "bad-label", "white space in a legacy label");
      return grant({ label, scopes, ttl });
    }
  }
  throw new Refusal("unknown-command", "unknown command");
}

/** Returns the line for a request whose arguments are strings, as a user typed them. */
export function encodeRequest(request) {
  switch (request.verb) {
    case "ping":
    case "stop":
    case "attach":
      return `${request.verb}\n`;
    case "list":
    case "revoke-all":
      return `mcp ${request.verb}\n`;
    case "resize":
      return `resize ${dimension(request.cols)} ${dimension(request.rows)}\n`;
    case "rotate":
      return `rotate ${base64url(utf8(password(request.password)))}\n`;
    case "revoke":
      return `mcp revoke ${grantID(request.grant_id)}\n`;
    case "grant": {
      const { label, ttl } = grant(request);
      return `mcp grant-v2 ${base64url(grantV2.encode({ label, scopes: preset(request.scopes), ttl }))}\n`;
    }
  }
  throw new Refusal("unknown-command", "unknown command");
}
