// A host's reply on the control line: one JSON object and an LF.

import { digits, fromUTF8, need, utf8 } from "./bytes.mjs";
import { grantID, password } from "./control.mjs";
import * as json from "./json.mjs";

const limit = (verb) => (["grant", "list", "revoke", "revoke-all"].includes(verb) ? 16384 : 4096);

/** Returns the fields that belong to the verb that was asked. Times are Unix seconds. */
export function decodeReply(verb, wire) {
  need(wire.length <= limit(verb), "too-large", "the reply is too long");
  need(wire.length > 0 && wire.indexOf(0x0a) === wire.length - 1, "malformed", "want one whole line");
  const field = reader(fromUTF8(wire, "malformed"));

  const reply = {
    ok: field("ok", json.boolean),
    id: field("id", json.string),
    pid: field("pid", (source) => Number(digits(source, 2n ** 31n - 1n, "malformed"))),
  };
  need(reply.ok !== undefined, "malformed", "no ok");
  if (!reply.ok) {
    reply.error = field("error", json.string);
  } else if (verb === "grant") {
    reply.bearer = field("bearer", json.string);
    need(/^[!-~]{1,8192}$/.test(reply.bearer ?? ""), "malformed", "not a bearer");
  } else if (verb === "rotate") {
    reply.share_url = field("share_url", json.string);
    reply.password = field("password", json.string);
    if (reply.password) password(reply.password);
  } else if (verb === "list") {
    reply.grants = field("grants", json.array)?.map(decodeGrant);
  }
  if (reply.id || (reply.ok && verb === "ping")) {
    need(/^[A-Za-z0-9_-]{32}$/.test(reply.id ?? ""), "malformed", "not a session id");
  }
  return withoutEmpty(reply);
}

// Returns a function that reads one of an object's fields. Null counts as absent.
function reader(source) {
  const members = json.object(source);
  return (key, read) => ((members.get(key) ?? "null") === "null" ? undefined : read(members.get(key)));
}

function withoutEmpty({ ok, ...rest }) {
  return { ok, ...Object.fromEntries(Object.entries(rest).filter(([, value]) => value && value.length !== 0)) };
}

function decodeGrant(source) {
  const field = reader(source);
  return {
    grant_id: grantID(field("grant_id", json.string) ?? ""),
    label: field("label", json.string) ?? "",
    scopes: field("scopes", json.array)?.map(json.string) ?? [],
    created_at: unixSeconds(field("created_at", json.string)),
    expires_at: unixSeconds(field("expires_at", json.string)),
    revoked: field("revoked", json.boolean) ?? false,
    live: field("live", json.boolean) ?? false,
  };
}

const rfc3339 = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");

// Date.parse takes much that is not RFC 3339, and rolls 30 February into March.
function unixSeconds(text = "") {
  const [, local, zone] = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:\d\d)$/.exec(text) ?? [];
  const seconds = Date.parse(local + zone) / 1000;
  need(local && !Number.isNaN(seconds) && rfc3339(Date.parse(`${local}Z`) / 1000) === `${local}Z`, "malformed", "not a time");
  return seconds;
}

/** Returns the line for a reply. A list that is too long loses dead grants, oldest first. */
export function encodeReply(verb, { grants = [], ...rest }) {
  const error = utf8(rest.error ?? "");
  if (error.length > 512) rest.error = new TextDecoder().decode(error.subarray(0, 512));
  const dead = grants.filter((grant) => !grant.live).sort((a, b) => a.created_at - b.created_at);
  for (;;) {
    const listed = grants.map((g) => ({ ...g, created_at: rfc3339(g.created_at), expires_at: rfc3339(g.expires_at) }));
    const line = `${json.stringify(withoutEmpty({ ...rest, grants: listed }))}\n`;
    if (utf8(line).length <= limit(verb) || dead.length === 0) {
      decodeReply(verb, utf8(line)); // write nothing that we would refuse to read
      return line;
    }
    const oldest = dead.shift();
    grants = grants.filter((grant) => grant !== oldest);
  }
}
