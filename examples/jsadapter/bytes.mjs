// Bytes, text and numbers, each with one spelling. JavaScript's own conversions
// forgive too much to be used alone on what a peer sends.

import { Refusal } from "../../strict/js/strict.mjs";

// Input that must not be acted on. Its `kind` is a class of the corpus.
export { Refusal };

export function need(condition, kind, message) {
  if (!condition) throw new Refusal(kind, message);
}

/** Returns what `action` does, and turns whatever it throws into a refusal. */
export function orRefuse(action, kind, message) {
  try {
    return action();
  } catch {
    throw new Refusal(kind, message);
  }
}

export const utf8 = (text) => new TextEncoder().encode(text);

// By default, TextDecoder mends invalid bytes and drops a leading U+FEFF.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export const fromUTF8 = (bytes, kind) => orRefuse(() => decoder.decode(bytes), kind, "not UTF-8");

/** Checks free text. Limits count bytes, which `text.length` does not. */
export function plainText(text, least, most, kind) {
  need(!/[\p{Cc}\p{Cs}]/u.test(text), kind, "a control character or a lone surrogate");
  const size = utf8(text).length;
  need(size >= least && size <= most, kind, `want ${least} to ${most} bytes`);
  return text;
}

export const MAX_INT64 = 2n ** 63n - 1n;

/** Returns a BigInt, since a Number rounds past 2^53. BigInt alone takes "", " 1" and "0x1". */
export function digits(text, most, kind) {
  need(/^[0-9]+$/.test(text) && BigInt(text) <= most, kind, `want digits, up to ${most}`);
  return BigInt(text);
}

export const hex = (bytes) => Array.from(bytes, (b) => b.toString(16).padStart(2, "0")).join("");

export const fromHex = (text) => Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));

export const base64 = (bytes) => btoa(Array.from(bytes, (b) => String.fromCharCode(b)).join(""));

export const base64url = (bytes) => base64(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

// atob skips white space and ignores padding and unused bits. Encoding the
// result again, and comparing, refuses all of those at once.
function decodeAs(encode, text, kind) {
  const binary = orRefuse(() => atob(text.replaceAll("-", "+").replaceAll("_", "/")), kind, "not base64");
  const bytes = Uint8Array.from(binary, (c) => c.charCodeAt(0));
  need(encode(bytes) === text, kind, "not the one spelling of its bytes in base64");
  return bytes;
}

export const fromBase64 = (text, kind) => decodeAs(base64, text, kind);

export const fromBase64url = (text, kind) => decodeAs(base64url, text, kind);

export const sha256 = async (bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
