// The v2 seal: a secret that opens for one P-256 key under one binding.
// WebCrypto in Node 20 has no ML-KEM, so v3 is left out.

import { define } from "../../strict/js/strict.mjs";
import { Refusal, base64url, fromBase64url, fromHex, hex, need, plainText, sha256, utf8 } from "./bytes.mjs";

const P256 = { name: "ECDH", namedCurve: "P-256" };
const NONCE_SIZE = 12;
const TAG_SIZE = 16;
const MAX_SECRET = 8192;

const deliveryMessage = define(`{"format":"grantwire strict v1","name":"delivery","max_size":16384,"fields":[
  {"key":"k","presence":"required","type":"text","most":16384},
  {"key":"s","presence":"required","type":"text","most":16384}]}`);

const refuse = (kind, message) => () => {
  throw new Refusal(kind, message);
};

// WebCrypto checks that the point is on the curve, but takes other forms of it too.
function importPublicKey(text, kind) {
  const raw = fromBase64url(text, kind);
  need(raw.length === 65 && raw[0] === 4, kind, "want an uncompressed point");
  return crypto.subtle.importKey("raw", raw, P256, false, []).catch(refuse(kind, "not on the curve"));
}

// WebCrypto takes a bare scalar only inside PKCS #8, whose header is constant.
const PKCS8_HEADER = fromHex("3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420");
const ORDER = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;

export function importPrivateKey(scalar) {
  const d = BigInt(`0x0${hex(scalar)}`);
  need(scalar.length === 32 && d > 0n && d < ORDER, "bad-key", "not a P-256 scalar");
  return crypto.subtle.importKey("pkcs8", Uint8Array.of(...PKCS8_HEADER, ...scalar), P256, false, ["deriveBits"]);
}

export async function fingerprint(publicKey) {
  await importPublicKey(publicKey, "bad-key");
  const hash = await sha256(fromBase64url(publicKey, "bad-key"));
  return hex(hash.subarray(0, 8)).match(/..../g).join("-");
}

// No part may hold a NUL, or two bindings could spell the same bytes.
function associatedData({ session, requester, request }) {
  const part = (text) => plainText(text, 1, 256, "bad-binding");
  const parts = [part(session), part(requester)];
  if (request !== undefined) parts.push(`mcp-team:${part(request)}`);
  return utf8(parts.join("\0"));
}

async function deriveKey(privateKey, publicKey, usage) {
  const shared = await crypto.subtle.deriveBits({ name: "ECDH", public: publicKey }, privateKey, 256);
  const material = await crypto.subtle.importKey("raw", shared, "HKDF", false, ["deriveKey"]);
  const hkdf = { name: "HKDF", hash: "SHA-256", salt: new Uint8Array(), info: utf8("shell.online session vault v2") };
  return crypto.subtle.deriveKey(hkdf, material, { name: "AES-GCM", length: 256 }, false, [usage]);
}

export async function seal(recipient, binding, secret) {
  const additionalData = associatedData(binding);
  need(secret.length > 0, "malformed", "the secret is empty");
  need(secret.length <= MAX_SECRET, "too-large", "the secret is too long");
  const ephemeral = await crypto.subtle.generateKey(P256, false, ["deriveBits"]);
  const key = await deriveKey(ephemeral.privateKey, await importPublicKey(recipient, "bad-key"), "encrypt");
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_SIZE));
  const sealed = new Uint8Array(await crypto.subtle.encrypt({ name: "AES-GCM", iv, additionalData }, key, secret));
  const k = new Uint8Array(await crypto.subtle.exportKey("raw", ephemeral.publicKey));
  return JSON.stringify({ k: base64url(k), s: `v2.${base64url([...iv, ...sealed])}` });
}

/** Take the binding from what you asked for, never from what came with the delivery. */
export async function open(privateKey, binding, delivery) {
  const additionalData = associatedData(binding);
  const { k, s } = deliveryMessage.decode(delivery);
  need(s.startsWith("v2."), "cannot-open", "not a v2 seal");
  const sealed = fromBase64url(s.slice(3), "malformed");
  const size = sealed.length - NONCE_SIZE - TAG_SIZE;
  need(size >= 1 && size <= MAX_SECRET, "malformed", "want a secret of 1 to 8192 bytes");

  const key = await deriveKey(privateKey, await importPublicKey(k, "malformed"), "decrypt");
  const gcm = { name: "AES-GCM", iv: sealed.subarray(0, NONCE_SIZE), additionalData };
  const secret = await crypto.subtle.decrypt(gcm, key, sealed.subarray(NONCE_SIZE)).catch(refuse("cannot-open", "cannot open"));
  return new Uint8Array(secret);
}
