// Puts the modules beside this one behind the operations of docs/corpus.md:
//
//   grantwire replay --against 'node examples/jsadapter/adapter.mjs'
//
// Only this file needs Node. To test your own code, copy it and change the imports.

import { define } from "../../strict/js/strict.mjs";
import { Refusal, fromHex, fromUTF8, hex, need, utf8 } from "./bytes.mjs";
import { decodeRequest, encodeRequest } from "./control.mjs";
import { importPublicKey, importSeed } from "./ed25519.mjs";
import { MAX_SKEW, NonceStore, formatAddress, parseAddress, signEnvelope, verifyEnvelope } from "./envelope.mjs";
import { readMCP } from "./mcp.mjs";
import { decodeReply, encodeReply } from "./reply.mjs";
import { fingerprint, importPrivateKey, open, seal } from "./seal.mjs";
import { approves, issueVerdict, verifyVerdict } from "./verdict.mjs";

// Any input x may come as x_hex. These give it as bytes, and as text.
const bytes = (input, name) => (`${name}_hex` in input ? fromHex(input[`${name}_hex`]) : utf8(input[name]));
const text = (input, name) => (`${name}_hex` in input ? fromUTF8(bytes(input, name), "malformed") : input[name]);
const texts = (input, ...names) => Object.fromEntries(names.map((name) => [name, text(input, name)]));

const binding = (input) => texts(input, "session", "requester", "request");
const publicKey = (input) => importPublicKey(text(input, "public_key"));
const verdict = (input) => ({ ...texts(input, "verdict", "signature"), envelope: bytes(input, "envelope") });

// The cases of one description come together.
let declared = {};
function message({ description }) {
  if (declared.description !== description) declared = { description, message: define(description) };
  return declared.message;
}

const decoded = (input) => message(input).decode(bytes(input, "wire"));
const signedBytes = (input, value) => ({ signed_bytes: hex(message(input).signedBytes(value)) });

const UNSUPPORTED = Symbol();

const operations = new Map(Object.entries({
  "control.decode": (input) => decodeRequest(bytes(input, "wire"), { legacy: true }),

  "control.decode-no-legacy": (input) => decodeRequest(bytes(input, "wire")),

  "control.encode": (input) => ({ wire: encodeRequest(texts(input, "verb", "cols", "rows", "password", "grant_id")) }),

  "grant.encode": (input) => ({ wire: encodeRequest({ verb: "grant", ...texts(input, "label", "scopes", "ttl") }) }),

  "reply.decode": (input) => decodeReply(input.verb, bytes(input, "wire")),

  "reply.encode": (input) => ({
    wire: encodeReply(input.verb, {
      ok: input.ok,
      id: text(input, "id"),
      pid: Number(input.pid ?? 0),
      ...texts(input, "error", "bearer", "share_url", "password"),
      grants: input.grants?.map((grant) => ({
        ...texts(grant, "grant_id", "label"),
        scopes: grant.scopes,
        created_at: Number(grant.created_at),
        expires_at: Number(grant.expires_at),
        revoked: grant.revoked,
        live: grant.live,
      })),
    }),
  }),

  "strict.decode": (input) => signedBytes(input, decoded(input)),

  "strict.encode": (input) => ({ wire: fromUTF8(message(input).encode(decoded(input))) }),

  async "strict.verify"(input) {
    const { value } = await message(input).verify(bytes(input, "signed"), input.public_key);
    return signedBytes(input, value);
  },

  "mcp.read": (input) => readMCP(text(input, "body")),

  "address.parse"(input) {
    const address = parseAddress(text(input, "address"));
    return { address: formatAddress(address), hex: address };
  },

  "envelope.sign": async (input) =>
    signEnvelope(await importSeed(bytes(input, "seed")), {
      ...texts(input, "time", "nonce", "audience"),
      address: parseAddress(text(input, "address")),
      body: bytes(input, "body"),
    }),

  async "envelope.verify"(input) {
    const key = await publicKey(input);
    const verifier = {
      audience: text(input, "audience"),
      keysOf: () => [key],
      now: () => BigInt(input.now),
      nonces: new NonceStore({ unknownUntil: -1n }),
    };
    const request = { ...texts(input, "envelope", "signature"), readBody: () => bytes(input, "body") };
    const { address, time, nonce } = await verifyEnvelope(verifier, request);
    return { address: formatAddress(address), time, nonce };
  },

  "envelope.steps": runSteps,

  "verdict.verify": async (input) => verifyVerdict(await publicKey(input), verdict(input)),

  "verdict.approves": async (input) => ({ approved: approves(await verifyVerdict(await publicKey(input), verdict(input))) }),

  async "verdict.keyring"(input) {
    const keys = new Map();
    for (const entry of input.keys) keys.set(text(entry, "kid"), await publicKey(entry));
    const key = keys.get(text(input, "kid"));
    need(key, "bad-key", "unknown key id");
    return verifyVerdict(key, verdict(input));
  },

  "verdict.issue": async (input) =>
    issueVerdict(await importSeed(bytes(input, "seed")), {
      senderKey: await publicKey(input),
      envelope: bytes(input, "envelope"),
      signature: text(input, "signature"),
      now: BigInt(input.now),
    }),

  async "seal.key"(input) {
    const key = text(input, "public_key");
    return key.startsWith("xwing.") ? UNSUPPORTED : { version: "v2", fingerprint: await fingerprint(key) };
  },

  async "seal.seal"(input) {
    const key = text(input, "recipient");
    return key.startsWith("xwing.") ? UNSUPPORTED : { delivery: await seal(key, binding(input), bytes(input, "secret")) };
  },

  async "seal.open"(input) {
    if (input.key_type === "xwing") return UNSUPPORTED;
    const secret = await open(await importPrivateKey(bytes(input, "private_key")), binding(input), bytes(input, "delivery"));
    try {
      return { secret: fromUTF8(secret) };
    } catch {
      return { secret_hex: hex(secret) };
    }
  },
}));

async function runSteps(input) {
  const keys = await Promise.all(input.keys.map(async (k) => ({ address: parseAddress(k.address), key: await publicKey(k) })));
  let now = BigInt(input.start);
  const verifier = {
    audience: input.audience,
    keysOf: (address) => keys.filter((k) => k.address === address).map((k) => k.key),
    now: () => now,
    pastSkew: BigInt(input.past_skew ?? MAX_SKEW),
    futureSkew: BigInt(input.future_skew ?? MAX_SKEW),
  };
  // A store that is kept over a restart stands for a durable one.
  const durable = input.store === "durable";
  const capacity = input.capacity && Number(input.capacity);
  const newStore = () => new NonceStore({ capacity, unknownUntil: durable ? -1n : now + verifier.futureSkew });
  verifier.nonces = newStore();

  const results = [];
  for (const step of input.steps) {
    now = BigInt(step.now);
    if (step.do === "restart") {
      if (!durable) verifier.nonces = newStore();
      results.push("restarted");
      continue;
    }
    const readBody = () => {
      now = BigInt(step.body_ends ?? now);
      return bytes(step, "body");
    };
    const verified = verifyEnvelope(verifier, { ...texts(step, "envelope", "signature"), readBody });
    results.push(await verified.then(() => "accepted", kindOf));
  }
  return { results };
}

// Anything but a Refusal is a bug. It must crash the adapter, not pass for a refusal.
function kindOf(error) {
  if (error instanceof Refusal) return error.kind;
  throw error;
}

async function answer({ op, in: input }) {
  try {
    const out = operations.has(op) ? await operations.get(op)(input) : UNSUPPORTED;
    return out === UNSUPPORTED ? { unsupported: true } : { out };
  } catch (error) {
    return { reject: kindOf(error), message: error.message };
  }
}

const numbersAsText = (_, value) => (typeof value === "bigint" || typeof value === "number" ? String(value) : value);

// Not readline, which in newer Nodes also ends a line at a U+2028 inside a string.
let pending = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (pending + chunk).split("\n");
  pending = lines.pop();
  for (const line of lines) console.log(JSON.stringify(await answer(JSON.parse(line)), numbersAsText));
}
