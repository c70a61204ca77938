// pilot-req-v1: a signed statement of who sent a body, to whom and when.
// Times are BigInts of Unix seconds. An address is its 12 hex digits.

import { MAX_INT64, digits, hex, need, sha256 } from "./bytes.mjs";
import { sign, signedByAny } from "./ed25519.mjs";

export const MAX_SKEW = 300n;

const ENVELOPE = /^pilot-req-v1\|([0-9a-f]{12})\|(0|[1-9][0-9]{0,18})\|([0-9a-f]{16})\|([0-9a-f]{64})\|([a-z0-9.-]{1,64})$/;

export function parseEnvelope(line) {
  const match = ENVELOPE.exec(line);
  need(match, "malformed", "not an envelope");
  const [, address, time, nonce, bodyHash, audience] = match;
  return { address, time: digits(time, MAX_INT64, "malformed"), nonce, bodyHash, audience };
}

/** Reads "1:0001.ABCD.1234", or 12 hex digits. */
export function parseAddress(text) {
  if (/^[0-9a-f]{12}$/.test(text)) return text;
  const address = text.replace(/^[0-9]+:/, "").replaceAll(".", "").toLowerCase();
  const same = /^[0-9a-f]{12}$/.test(address) && formatAddress(address).toLowerCase() === text.toLowerCase();
  need(same, "malformed", "not an address");
  return address;
}

export function formatAddress(address) {
  const groups = address.toUpperCase().match(/..../g);
  return `${parseInt(groups[0], 16)}:${groups.join(".")}`;
}

/** A real signer passes its own address, its own clock and a random nonce. */
export async function signEnvelope(key, { address, time, nonce, audience, body }) {
  const envelope = ["pilot-req-v1", address, time, nonce, hex(await sha256(body)), audience].join("|");
  parseEnvelope(envelope); // a "|" in any field would make one too many
  return { envelope, signature: await sign(key, envelope) };
}

export function checkFresh(time, now, { pastSkew = MAX_SKEW, futureSkew = MAX_SKEW } = {}) {
  need(time >= now - pastSkew && time <= now + futureSkew, "stale", "not fresh");
}

/**
 * Checks a request and spends its nonce, in one call so that no step can be
 * forgotten. `readBody` is called only once the signature has passed.
 */
export async function verifyEnvelope(verifier, { envelope, signature, readBody }) {
  const claim = parseEnvelope(envelope);
  need(claim.audience === verifier.audience, "wrong-audience", "meant for another service");
  checkFresh(claim.time, verifier.now(), verifier);
  const keys = verifier.keysOf(claim.address);
  need(keys.length > 0, "unknown-sender", "no key for this address");
  need(await signedByAny(keys, envelope, signature), "bad-signature", "not signed by this address");
  need(claim.bodyHash === hex(await sha256(await readBody())), "wrong-body", "signed for another body");
  // Last, so that a forgery spends nobody's nonce; and by the clock as it is now.
  const now = verifier.now();
  checkFresh(claim.time, now, verifier);
  verifier.nonces.spend(claim, now);
  return claim;
}

/** Remembers nonces for as long as their envelopes could be fresh. */
export class NonceStore {
  #records = new Map();
  #clock = 0n;
  #capacity;
  #unknownUntil;

  /**
   * A store that has lost its history must refuse what an earlier process could
   * have accepted: set `unknownUntil` to its start plus the future skew.
   */
  constructor({ capacity = 100_000, unknownUntil }) {
    this.#capacity = capacity;
    this.#unknownUntil = unknownUntil;
  }

  // This is atomic because it never awaits.
  spend({ address, nonce, time }, now) {
    // A clock that went back would make envelopes fresh whose records are gone.
    if (now > this.#clock) this.#clock = now;
    const oldest = this.#clock - MAX_SKEW;
    need(time >= oldest, "stale", "older than the records");
    need(time > this.#unknownUntil, "unavailable", "may have been accepted before a restart");

    let held = 0;
    for (const [key, record] of this.#records) {
      if (record.time < oldest) this.#records.delete(key);
      else if (record.address === address) held++;
    }
    need(!this.#records.has(address + nonce), "replay", "already accepted");
    // No sender gets more than stays free, so none can fill the store.
    need(held < this.#capacity - this.#records.size, "unavailable", "too many requests");
    this.#records.set(address + nonce, { address, time });
  }
}
