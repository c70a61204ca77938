// Messages declared with grantwire's Go package strict, for Node, browsers and workers.
// strict.d.mts documents the exports, and grantwire's docs/formats.md the formats.
//
// Everything goes through items: a value as it is spelled on the wire, without quotes or escapes.

/** @typedef {import("./strict.mjs").Item} Item */
/** @typedef {import("./strict.mjs").Kind} Kind */
/** @typedef {import("./strict.mjs").PublicKey} PublicKey */
/**
 * @template T
 * @typedef {import("./strict.mjs").Message<T>} Message
 */
/**
 * @template T
 * @typedef {import("./strict.mjs").Verified<T>} Verified
 */

/**
 * @typedef {object} TypeDescription
 * @property {string} type
 * @property {number} [least]
 * @property {number} [most]
 * @property {string} [min]
 * @property {string} [max]
 * @property {string[]} [names]
 * @property {TypeDescription} [keys]
 * @property {TypeDescription} [of]
 *
 * @typedef {TypeDescription & {key: string, presence: string, zero?: string}} FieldDescription
 *
 * @typedef {object} Description
 * @property {string} format
 * @property {string} name
 * @property {number} max_size
 * @property {FieldDescription[]} fields
 * @property {[number, number, number, number][]} [case_folding]
 */

const FORMAT = "grantwire strict v1";

export class Refusal extends Error {
  /** @param {Kind} kind @param {string} reason */
  constructor(kind, reason, field = "") {
    super(field ? `${kind}: field "${field}": ${reason}` : `${kind}: ${reason}`);
    this.name = "Refusal";
    this.kind = kind;
    this.field = field;
  }
}

// Bytes and text.

const encoder = new TextEncoder();

// By default, TextDecoder mends invalid bytes and drops a leading U+FEFF.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

const LONE_SURROGATE = /\p{Cs}/u;

/**
 * Not instanceof, which fails for a value from another frame or a test runner's sandbox.
 * @type {(value: unknown, name: string) => boolean}
 */
const isA = (value, name) => Object.prototype.toString.call(value) === `[object ${name}]`;

/** @param {string} text */
function byteLength(text) {
  let length = text.length;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (unit >= 0x80) length += unit < 0x800 || (unit >= 0xd800 && unit <= 0xdfff) ? 1 : 2;
  }
  return length;
}

/** @param {Uint8Array | string} data @param {number} most */
function textOf(data, most) {
  if (data.length > most || (typeof data === "string" && byteLength(data) > most)) {
    throw new Refusal("too-large", `want at most ${most} bytes`);
  }
  if (typeof data === "string") {
    if (LONE_SURROGATE.test(data)) throw new Refusal("malformed", "a lone surrogate");
    return data;
  }
  if (!isA(data, "Uint8Array")) throw new TypeError("want a Uint8Array or a string");
  try {
    return decoder.decode(data);
  } catch {
    throw new Refusal("malformed", "invalid UTF-8");
  }
}

/** @param {Uint8Array} bytes */
function base64(bytes) {
  let binary = "";
  for (let i = 0; i < bytes.length; i += 4096) binary += String.fromCharCode(...bytes.subarray(i, i + 4096));
  return btoa(binary);
}

/** @param {Uint8Array} bytes */
const base64url = (bytes) => base64(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/**
 * atob skips white space and ignores padding and unused bits. Encoding the result again refuses all of those.
 * @param {(bytes: Uint8Array) => string} encode @param {string} text
 */
function fromBase64(encode, text) {
  let binary;
  try {
    binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  } catch {
    return undefined;
  }
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return encode(bytes) === text ? bytes : undefined;
}

/** @param {string} text */
const quote = (text) => JSON.stringify(text).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");

/**
 * Compares as UTF-8 does. The operator < compares UTF-16, in which U+10000 comes before U+E000.
 * @param {string} a @param {string} b
 */
function byCodePoint(a, b) {
  let i = 0;
  while (i < a.length && a[i] === b[i]) i++;
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
}

// Types of one item.

/**
 * @typedef {object} Scalar
 * @property {RegExp} [token] what the JSON of an item matches, unless it is a string
 * @property {string} rule
 * @property {(item: string) => Item | undefined} read gives undefined for an item that is not allowed
 * @property {(value: unknown) => string | undefined} spell gives undefined for a value of another type
 */

const NUMBER = /-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?/y;

/** @param {unknown} value */
const spellString = (value) => (typeof value === "string" ? value : undefined);

/** @param {TypeDescription} described @returns {Scalar} */
function scalar({ type, least = 0, most = 0, min = "", max = "", names = [] }) {
  /** @param {number} length */
  const fits = (length) => least <= length && length <= most;
  /** @type {(refused: RegExp, rule: string) => Scalar} */
  const text = (refused, rule) => ({
    rule: `must be a string of ${least} to ${most} bytes, with no control character${rule}`,
    read: (item) => (fits(byteLength(item)) && !refused.test(item) ? item : undefined),
    spell: spellString,
  });
  switch (type) {
    case "text":
      return text(/[\p{Cc}\p{Cs}]/u, "");
    case "lines":
      return text(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\p{Cs}]|\r(?!\n)/u, " but tabs and line ends");
    case "enum": {
      const known = new Set(names);
      return {
        rule: `must be one of the ${names.length} declared names`,
        read: (item) => (known.has(item) ? item : undefined),
        spell: spellString,
      };
    }
    case "int":
      return integer(BigInt(min), BigInt(max));
    case "bool":
      return {
        token: /true|false/y,
        rule: "must be true or false",
        read: (item) => item === "true",
        spell: (value) => (typeof value === "boolean" ? String(value) : undefined),
      };
    case "bytes":
      return {
        rule: `must be ${least} to ${most} bytes: a Uint8Array, and on the wire unpadded base64url`,
        read(item) {
          const bytes = fromBase64(base64url, item);
          return bytes && fits(bytes.length) ? bytes : undefined;
        },
        spell: (value) => (isA(value, "Uint8Array") ? base64url(/** @type {Uint8Array} */ (value)) : undefined),
      };
    case "time":
      return {
        rule: "must be a Date in the years 1 to 9999, and on the wire like 2006-01-02T15:04:05.000Z",
        read(item) {
          const date = new Date(/^(?!0000)[0-9]{4}-.{18}Z$/.test(item) ? item : NaN);
          return date.toJSON() === item ? date : undefined;
        },
        spell: (value) => (isA(value, "Date") ? spellString(/** @type {Date} */ (value).toJSON()) : undefined),
      };
  }
  throw new Error(`the description has the type "${type}", which this version of strict.mjs does not know`);
}

/** @param {bigint} min @param {bigint} max @returns {Scalar} */
function integer(min, max) {
  const big = min < -(2n ** 53n) || max > 2n ** 53n;
  const isExact = big ? Number.isSafeInteger : Number.isInteger;
  return {
    token: NUMBER,
    rule: `must be a whole number from ${min} to ${max}, in digits${big ? ", and a BigInt from 2^53" : ""}`,
    read(item) {
      if (!/^(?:0|-?[1-9][0-9]{0,18})$/.test(item)) return undefined;
      const n = BigInt(item);
      if (n < min || n > max) return undefined;
      return big ? n : Number(n);
    },
    spell: (value) => (typeof value === "bigint" || isExact(value) ? String(value) : undefined),
  };
}

// JSON. JSON.parse keeps the last of two equal keys, rounds large integers and lets lone
// surrogates through, so it reads only the inside of a string.

class Reader {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.at = 0;
    this.field = "";
  }

  /** @param {string} reason */
  malformed(reason) {
    return new Refusal("malformed", reason, this.field);
  }

  /** Skips white space, and returns the next character, or "" at the end. */
  peek() {
    for (; ; this.at++) {
      const next = this.text.charAt(this.at);
      if (next !== " " && next !== "\t" && next !== "\r" && next !== "\n") return next;
    }
  }

  /** @param {string} character */
  take(character) {
    const found = this.peek() === character;
    if (found) this.at++;
    return found;
  }

  /** @param {string} character */
  expect(character) {
    if (!this.take(character)) throw this.malformed(`want ${character}`);
  }

  /** @param {string} open @param {string} close @param {() => void} readElement */
  each(open, close, readElement) {
    this.expect(open);
    if (this.take(close)) return;
    do readElement();
    while (this.take(","));
    this.expect(close);
  }

  key() {
    const key = this.string();
    this.expect(":");
    return key;
  }

  /** @returns {string} */
  string() {
    if (this.peek() !== '"') throw this.malformed("want a string");
    const start = this.at++;
    for (; this.text[this.at] !== '"'; this.at += this.text[this.at] === "\\" ? 2 : 1) {
      if (this.at >= this.text.length) throw this.malformed("the string is not closed");
    }
    let text;
    try {
      text = JSON.parse(this.text.slice(start, ++this.at));
    } catch {
      throw this.malformed("an invalid escape, or a control character that is not escaped");
    }
    if (LONE_SURROGATE.test(text)) throw this.malformed("a lone surrogate");
    return text;
  }

  /** @param {Scalar} type */
  item({ token }) {
    if (!token) return this.string();
    this.peek();
    token.lastIndex = this.at;
    const [item] = token.exec(this.text) ?? [];
    if (!item) throw this.malformed(token === NUMBER ? "want a number" : "want true or false");
    this.at += item.length;
    return item;
  }
}

// Fields. The items of a map are each key and then its value.

class Field {
  /** @param {FieldDescription} described @param {(key: string) => string} fold */
  constructor({ key, presence, zero, ...described }, fold) {
    if (!["required", "optional", "added"].includes(presence)) throw new Error(`"${key}" has an unknown presence`);
    const { type, keys, of, least = 0, most = 0 } = described;
    this.key = key;
    this.presence = presence;
    this.zero = zero;
    this.fold = fold;
    this.type = scalar(of ?? described);
    this.keys = keys && scalar(keys);
    this.range = of && { least, most };
    this.typeName = type;
    if (of) this.typeName = keys ? `map from ${keys.type} to ${of.type}` : `list of ${of.type}`;
  }

  /** @param {string} reason */
  invalid(reason) {
    return new Refusal("invalid", reason, this.key);
  }

  /** @param {string[]} items */
  leavesOut(items) {
    return this.presence !== "required" && (items.length === 0 || items[0] === this.zero);
  }

  /**
   * Reads the JSON of the field, and returns its items, which are not yet checked.
   * @param {Reader} reader
   */
  scan(reader) {
    if (!this.range) return [reader.item(this.type)];
    /** @type {string[]} */
    const items = [];
    if (this.keys) reader.each("{", "}", () => items.push(reader.key(), reader.item(this.type)));
    else reader.each("[", "]", () => items.push(reader.item(this.type)));
    return items;
  }

  /**
   * Checks the items, and returns their value.
   * @param {string[]} items
   */
  read(items) {
    /** @type {(type: Scalar, item: string, what?: string) => Item} */
    const one = (type, item, what = "") => {
      const value = type.read(item);
      if (value === undefined) throw this.invalid(what + type.rule);
      return value;
    };
    if (!this.range) return one(this.type, items[0]);
    const { least, most } = this.range;
    const count = this.keys ? items.length / 2 : items.length;
    if (count < least || count > most) throw this.invalid(`must be ${least} to ${most} items long`);
    if (!this.keys) return items.map((item) => one(this.type, item));

    /** @type {Record<string, Item>} */
    const map = Object.create(null); // in which "__proto__" and "constructor" are keys like any other
    const folded = new Set();
    for (let i = 0; i < items.length; i += 2) {
      one(this.keys, items[i], "a key ");
      map[items[i]] = one(this.type, items[i + 1]);
      folded.add(this.fold(items[i]));
    }
    if (folded.size < count) throw this.invalid("a key must differ from the others in more than letter case");
    return map;
  }

  /**
   * Checks a value, and returns its items, or none if it is left out.
   * @param {unknown} value
   */
  spell(value) {
    if (value === undefined && this.presence === "required") throw this.invalid("it is missing");
    const items = value === undefined ? [] : this.itemsOf(value);
    if (this.leavesOut(items)) return [];
    this.read(items);
    return items;
  }

  /** @param {unknown} value @returns {string[]} */
  itemsOf(value) {
    /** @type {(type: Scalar, value: unknown) => string} */
    const one = (type, value) => {
      const item = type.spell(value);
      if (item === undefined) throw this.invalid(type.rule);
      return item;
    };
    const { keys, type } = this;
    if (!this.range) return [one(type, value)];
    if (!keys) {
      if (!Array.isArray(value)) throw this.invalid("must be an array");
      return Array.from(value, (element) => one(type, element));
    }
    const entries = entriesOf(value);
    if (!entries) throw this.invalid("must be an object or a Map");
    const spelled = Array.from(entries, ([key, element]) => [one(keys, key), one(type, element)]);
    return spelled.sort(([a], [b]) => byCodePoint(a, b)).flat();
  }

  /** @param {string[]} items */
  json(items) {
    /** @param {string} item */
    const one = (item) => (this.type.token ? item : quote(item));
    if (!this.range) return one(items[0]);
    if (!this.keys) return `[${items.map(one)}]`;
    const members = [];
    for (let i = 0; i < items.length; i += 2) members.push(`${quote(items[i])}:${one(items[i + 1])}`);
    return `{${members}}`;
  }
}

/**
 * Whether it is the Object.prototype of any frame, whose properties are no part of a value.
 * @param {object} layer
 */
const isObjectPrototype = (layer) => Object.hasOwn(layer, "isPrototypeOf") && isA(layer.isPrototypeOf, "Function");

/**
 * Object.entries would leave out a class's getters and inherited properties, which would go unsigned.
 * @param {unknown} value @returns {Map<unknown, unknown> | undefined}
 */
function entriesOf(value) {
  if (isA(value, "Map")) return /** @type {Map<unknown, unknown>} */ (value);
  if (!isA(value, "Object")) return undefined;
  const object = /** @type {Record<string, unknown>} */ (value);
  const entries = new Map();
  for (let layer = object; layer && !isObjectPrototype(layer); layer = Object.getPrototypeOf(layer)) {
    for (const key of Object.getOwnPropertyNames(layer)) {
      const property = Object.getOwnPropertyDescriptor(layer, key);
      if (property?.enumerable || property?.get) entries.set(key, object[key]);
    }
  }
  return entries;
}

/**
 * Folds letter case by the description's table, since each runtime has its own version of Unicode.
 * @param {Description["case_folding"]} runs @returns {(key: string) => string}
 */
function folder(runs = []) {
  /** @type {Map<string, string>} */
  const table = new Map();
  for (const [first, last, step, offset] of runs) {
    for (let c = first; c <= last; c += step) table.set(String.fromCodePoint(c), String.fromCodePoint(c + offset));
  }
  return (key) => Array.from(key, (c) => table.get(c) ?? c).join("");
}

// Messages.

/** @template T */
class Declared {
  #fields;

  /** @param {Description} description */
  constructor({ format, name, max_size, fields, case_folding }) {
    if (format !== FORMAT || !(max_size > 0)) throw new Error(`want a description in the format "${FORMAT}"`);
    if (fields.some((field) => field.keys) && !case_folding) throw new Error("the description lacks case_folding");
    const fold = folder(case_folding);
    this.name = name;
    this.maxSize = max_size;
    this.#fields = new Map(fields.map((field) => [field.key, new Field(field, fold)]));
  }

  /** @param {Uint8Array | string} data */
  decode(data) {
    const found = this.#scan(new Reader(textOf(data, this.maxSize)));
    const entries = [];
    for (const field of this.#fields.values()) {
      const items = found.get(field);
      const value = items && field.read(items);
      // A zero has the signed bytes of a field that is left out, so no caller may tell them apart.
      if (items && !field.leavesOut(items)) entries.push([field.key, value]);
      else if (field.key in Object.prototype) entries.push([field.key, undefined]); // or it would be inherited
    }
    return /** @type {T} */ (Object.fromEntries(entries));
  }

  /** @param {Reader} reader */
  #scan(reader) {
    /** @type {Map<Field, string[]>} */
    const found = new Map();
    reader.each("{", "}", () => {
      const field = this.#fields.get(reader.key());
      if (!field) throw reader.malformed("unknown key (letter case counts)");
      reader.field = field.key;
      if (found.has(field)) throw reader.malformed("the key is repeated");
      found.set(field, field.scan(reader));
      reader.field = "";
    });
    if (reader.peek() !== "") throw reader.malformed("nothing may follow the object");
    for (const field of this.#fields.values()) {
      const missing = field.presence === "required" && !found.has(field);
      if (missing) throw new Refusal("malformed", "it is missing", field.key);
    }
    return found;
  }

  /** @param {T} value */
  #spell(value) {
    const given = entriesOf(value);
    if (!given) throw new Refusal("invalid", "want an object");
    for (const [key, element] of given) {
      if (element !== undefined && !(typeof key === "string" && this.#fields.has(key))) {
        throw new Refusal("invalid", `a property is set that ${this.name} does not declare`);
      }
    }
    return Array.from(this.#fields.values(), (field) => ({ field, items: field.spell(given.get(field.key)) }));
  }

  /** @param {T} value */
  encode(value) {
    const present = this.#spell(value).filter(({ field, items }) => !field.leavesOut(items));
    return encoder.encode(`{${present.map(({ field, items }) => `"${field.key}":${field.json(items)}`)}}`);
  }

  /** @param {T} value */
  signedBytes(value) {
    const signed = this.#spell(value).filter(({ field, items }) => field.presence !== "added" || items.length > 0);
    // A string is a part, which follows the count of its bytes. A number is a count alone.
    const parts = signed.flatMap(({ field, items }) => [field.key, field.typeName, items.length, ...items]);
    parts.unshift(this.name);
    let size = FORMAT.length;
    for (const part of parts) size += typeof part === "string" ? 4 + byteLength(part) : 4;
    const bytes = new Uint8Array(size);
    const view = new DataView(bytes.buffer);
    let at = FORMAT.length;
    encoder.encodeInto(FORMAT, bytes);
    for (const part of parts) {
      const written = typeof part === "string" ? (encoder.encodeInto(part, bytes.subarray(at + 4)).written ?? 0) : 0;
      view.setUint32(at, typeof part === "string" ? written : part);
      at += 4 + written;
    }
    return bytes;
  }

  /** @param {CryptoKeyPair} keys @param {T} value */
  async sign({ privateKey, publicKey }, value) {
    const data = this.signedBytes(value);
    const json = decoder.decode(this.encode(value));
    const key = await keyText(publicKey);
    const signature = new Uint8Array(await crypto.subtle.sign("Ed25519", privateKey, data));
    if (!(await crypto.subtle.verify("Ed25519", publicKey, signature, data))) {
      throw new Refusal("bad-key", "the halves of the key pair do not match");
    }
    return `${this.name} ${key} ${base64(signature)} ${json}`;
  }

  /** @param {Uint8Array | string} signed @param {PublicKey[]} keys @returns {Promise<Verified<T>>} */
  verify(signed, ...keys) {
    return verify([this], signed, ...keys);
  }
}

/** @template T @param {string} descriptionText @returns {Message<T>} */
export function define(descriptionText) {
  return new Declared(JSON.parse(descriptionText.replace(/^\ufeff/, "")));
}

// Signed messages.

const HEADER = /^([^ ]{0,64}) ([^ ]{44}) ([^ ]{88}) /;
const MAX_HEADER = 64 + 44 + 88 + 3;

// Every spelling of the y of a point of small order. Anyone can sign for one, and WebCrypto takes it.
const SMALL_ORDER = [
  "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=",
  "AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=",
  "JuiVj8KyJ7BFw/SJ8u+Y8NXfrAXTxjM5sTgCiG1T/AU=",
  "xxdqcD1N2E+6PAt2DRBnDyogU/osOczGTsf9d5KsA3o=",
  "7P///////////////////////////////////////38=",
  "7f///////////////////////////////////////38=",
  "7v///////////////////////////////////////38=",
];

/**
 * Returns a key as a signed message names it.
 * @param {PublicKey} key
 */
async function keyText(key) {
  /** @type {Uint8Array | undefined} */
  let raw;
  if (typeof key === "string") raw = fromBase64(base64, key.trim());
  else if (isA(key, "Uint8Array")) raw = /** @type {Uint8Array} */ (key);
  else if (isA(key, "CryptoKey")) {
    const held = /** @type {CryptoKey} */ (key);
    const usable = held.algorithm.name === "Ed25519" && held.type === "public" && held.extractable;
    if (usable) raw = new Uint8Array(await crypto.subtle.exportKey("raw", held));
  }
  if (raw?.length !== 32) {
    throw new Refusal("bad-key", "want an Ed25519 public key: 32 bytes, their base64, or an extractable CryptoKey");
  }
  return base64(raw);
}

/**
 * @template T
 * @param {Message<T>[]} versions @param {Uint8Array | string} signed @param {PublicKey[]} keys
 * @returns {Promise<Verified<T>>}
 */
export async function verify(versions, signed, ...keys) {
  const text = textOf(signed, MAX_HEADER + Math.max(0, ...versions.map((message) => message.maxSize)));
  const [header = "", name, named = "", signatureText = ""] = HEADER.exec(text) ?? [];
  const key = fromBase64(base64, named);
  const signature = fromBase64(base64, signatureText);
  if (key?.length !== 32 || signature?.length !== 64) {
    throw new Refusal("malformed", "want a name, a key, a signature and JSON, with one space between them");
  }
  const [message, namesake] = versions.filter((version) => version.name === name);
  if (namesake) throw new Error(`two versions are named ${name}: give only the one with the added fields`);
  if (!message) throw new Refusal("other-message", "it was signed under a name that this reader does not take");
  const keyIndex = (await Promise.all(keys.map(keyText))).indexOf(named);
  if (keyIndex < 0) throw new Refusal("unknown-key", "it names a key that this reader does not trust");
  if (SMALL_ORDER.includes(base64(key.map((byte, i) => (i === 31 ? byte & 0x7f : byte))))) {
    throw new Refusal("bad-key", "anyone can sign for a point of small order, such as a key of zeros");
  }

  const json = text.slice(header.length);
  const value = message.decode(json);
  if (decoder.decode(message.encode(value)) !== json) {
    throw new Refusal("malformed", "the JSON is not as its signer wrote it: was white space or a line end added?");
  }
  const imported = await crypto.subtle.importKey("raw", key, "Ed25519", false, ["verify"]);
  if (!(await crypto.subtle.verify("Ed25519", imported, signature, new Uint8Array(message.signedBytes(value))))) {
    throw new Refusal("bad-signature", "the key did not sign this value of this declaration");
  }
  return { value, name: message.name, keyIndex };
}
