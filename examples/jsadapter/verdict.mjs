// pilot-verdict-v1: a registry's signed answer about one envelope.

import { MAX_INT64, Refusal, digits, hex, need, sha256 } from "./bytes.mjs";
import { sign, signedByAny } from "./ed25519.mjs";
import { checkFresh, formatAddress, parseEnvelope } from "./envelope.mjs";

const VERDICT = /^pilot-verdict-v1\|([0-9a-f]{64})\|([0-9a-f]{12})\|([01])\|([01])\|([01])((?:\|(?:0|[1-9][0-9]{0,18})){3})$/;

// An envelope here is bytes, since a verdict may speak of one that is not even text.
const parse = (envelope) => parseEnvelope(new TextDecoder("utf-8", { ignoreBOM: true }).decode(envelope));

export const approves = (verified) => verified.valid && verified.network_member;

/** A signed no is returned too, so pass the result to `approves`. */
export async function verifyVerdict(key, { verdict, signature, envelope }) {
  const match = VERDICT.exec(verdict);
  need(match, "malformed", "not a verdict");
  const [, hash, address, valid, online, member, numbers] = match;
  const [last_seen, key_generation, verified_at] = numbers.slice(1).split("|").map((n) => digits(n, MAX_INT64, "malformed"));

  need(await signedByAny([key], verdict, signature), "bad-signature", "not signed by this registry");
  need(hash === hex(await sha256(envelope)), "wrong-envelope", "about another envelope");
  need(valid === "0" || address === parse(envelope).address, "wrong-envelope", "about another address");
  return {
    address: formatAddress(address),
    valid: valid === "1",
    online: online === "1",
    network_member: member === "1",
    last_seen,
    key_generation,
    verified_at,
  };
}

/** Every kind of failure gives the same no, so that the answer tells a forger nothing. */
export async function issueVerdict(key, { senderKey, envelope, signature, now }) {
  need(envelope.length <= 8192, "too-large", "the envelope is too long");
  need(now >= 0n, "malformed", "the clock is before 1970");
  let address = "000000000000";
  let valid = false;
  try {
    const claim = parse(envelope);
    address = claim.address;
    checkFresh(claim.time, now);
    valid = await signedByAny([senderKey], new TextDecoder().decode(envelope), signature);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  const verdict = ["pilot-verdict-v1", hex(await sha256(envelope)), address, Number(valid), 0, 0, 0, 0, now].join("|");
  return { verdict, signature: await sign(key, verdict) };
}
