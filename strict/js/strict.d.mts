// Messages declared with grantwire's Go package strict, for Node, browsers and workers.

/**
 * One value of a field. Text, lines and an enum are a string, and bytes a Uint8Array. An integer is a
 * bigint if its declared range passes 2^53, and otherwise a number.
 */
export type Item = string | number | bigint | boolean | Uint8Array | Date;

/** A map decodes as an object with no prototype, and also encodes from a Map. */
export type FieldValue = Item | Item[] | Record<string, Item> | Map<string, Item>;

/** A message by its keys. An optional field that is left out, zero or empty has no property. */
export type Value = Record<string, FieldValue | undefined>;

/** An Ed25519 key: its 32 bytes, those in standard base64, or a CryptoKey that can be exported. */
export type PublicKey = Uint8Array | string | CryptoKey;

export interface Verified<T> {
  value: T;
  /** Of the message, which tells versions apart. */
  name: string;
  /** Of the key that signed, among those given to verify. */
  keyIndex: number;
}

/** Each method throws a Refusal, or rejects with one, where Go returns an error. */
export interface Message<T = Value> {
  readonly name: string;
  /** The most bytes that decode reads. */
  readonly maxSize: number;
  /** Returns one line of JSON in UTF-8. It refuses what decode would, and a property that is not declared. */
  encode(value: T): Uint8Array;
  decode(data: Uint8Array | string): T;
  /** Returns the bytes to sign, MAC or hash, which no other value or message has. */
  signedBytes(value: T): Uint8Array;
  /** Returns a signed message: one line of text. It is valid for ever, and as often as it is shown. */
  sign(keys: CryptoKeyPair, value: T): Promise<string>;
  /** Decodes a signed message, if one of the keys signed it. */
  verify(signed: Uint8Array | string, ...keys: PublicKey[]): Promise<Verified<T>>;
}

/** Reads what a Go message's Describe returned. T is yours to state, and is not checked against it. */
export function define<T = Value>(descriptionText: string): Message<T>;

/** Is Message.verify with the version that the signed message names. */
export function verify<T>(
  versions: Message<T>[],
  signed: Uint8Array | string,
  ...keys: PublicKey[]
): Promise<Verified<T>>;

export type Kind =
  | "malformed"
  | "too-large"
  | "invalid"
  | "other-message"
  | "unknown-key"
  | "bad-signature"
  | "bad-key";

/** Why a message was refused. It never repeats the input. */
export class Refusal extends Error {
  constructor(kind: Kind, reason: string, field?: string);
  readonly kind: Kind;
  /** A declared key, or empty if the fault is in none. */
  readonly field: string;
}
