// Ed25519 over a line of text. Keys and signatures travel as padded base64.

import { base64, fromBase64, fromHex, hex, need, utf8 } from "./bytes.mjs";

const P = 2n ** 255n - 19n;

// Euler's criterion: n is a square if n^((P-1)/2) is 1.
function isSquare(n) {
  let power = 1n;
  for (const bit of ((P - 1n) / 2n).toString(2)) power = (power ** 2n * (bit === "1" ? n : 1n)) % P;
  return (power + P) % P === 1n;
}

/**
 * WebCrypto takes any 32 bytes for a public key, even a point of small order,
 * under which anyone can make signatures. Those show in the y coordinate alone.
 */
export function importPublicKey(text) {
  const raw = fromBase64(text, "bad-key");
  need(raw.length === 32, "bad-key", "want 32 bytes");
  const y = BigInt(`0x${hex(raw.toReversed())}`) % 2n ** 255n;
  need(y < P, "bad-key", "not canonical");
  // Orders 1, 2 and 4 have y = 1, -1 and 0. Order 8 has d·y⁴ + 2y² = 1, with d = -121665/121666.
  const order8 = (121666n * (2n * y ** 2n - 1n) - 121665n * y ** 4n) % P === 0n;
  need(y > 1n && y !== P - 1n && !order8, "bad-key", "of small order");
  // The curve has a point at y if x² = (y² - 1) / (d·y² + 1) has a root.
  need(isSquare((y ** 2n - 1n) * (121666n - 121665n * y ** 2n) * 121666n), "bad-key", "not on the curve");
  return crypto.subtle.importKey("raw", raw, "Ed25519", false, ["verify"]);
}

// WebCrypto takes a seed only inside PKCS #8, whose header is constant.
const PKCS8_HEADER = fromHex("302e020100300506032b657004220420");

export function importSeed(seed) {
  need(seed.length === 32, "bad-key", "want 32 bytes");
  return crypto.subtle.importKey("pkcs8", Uint8Array.of(...PKCS8_HEADER, ...seed), "Ed25519", false, ["sign"]);
}

export const sign = async (key, line) => base64(new Uint8Array(await crypto.subtle.sign("Ed25519", key, utf8(line))));

/** Returns whether any of the keys signed the line. */
export async function signedByAny(keys, line, signature) {
  const raw = fromBase64(signature, "malformed");
  need(raw.length === 64, "malformed", "want a signature of 64 bytes");
  const results = await Promise.all(keys.map((key) => crypto.subtle.verify("Ed25519", key, raw, utf8(line))));
  return results.includes(true);
}
