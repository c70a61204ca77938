// Run by languages_test.go. It prints a signed message for Go to verify.

import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { runInNewContext } from "node:vm";
import { Refusal, define, verify } from "../js/strict.mjs";

const given = await json(process.stdin);
const message = define(given.description);
const text = (value) => new TextDecoder().decode(message.encode(value));
const labels = [["10", ""], ["9", ""], ["__proto__", "a\n"]];
const value = {
  small: 2 ** 53, large: 2n ** 53n + 1n, on: true, data: Uint8Array.of(0xff), at: new Date(1001), tags: ["é"],
  labels: Object.setPrototypeOf(Object.fromEntries(labels), null),
};

const raw = Buffer.from(given.keys[1], "base64");
const imported = await crypto.subtle.importKey("raw", raw, "Ed25519", true, ["verify"]);
for (const key of [given.keys[1], `${given.keys[1]}\r\n`, raw, imported]) {
  const got = await verify([define(given.older), message], given.signed, given.keys[0], key);
  assert.deepEqual(got, { value, name: "sample-v2", keyIndex: 1 });
}
await assert.rejects(message.verify(given.signed), { kind: "unknown-key" });
await assert.rejects(message.verify(given.signed, raw, raw.subarray(1)), { kind: "bad-key" });
await assert.rejects(verify([message, define(given.description)], given.signed, raw), /two versions are named/);
for (const [key, forged] of given.weak) {
  await assert.rejects(define(given.empty).verify(forged, key), { kind: "bad-key" });
}

assert.equal(text({ ...value, labels: new Map(labels.toReversed()) }), text(value));
assert.equal(text({ small: -0, large: 0, on: false, data: new Uint8Array(), tags: [], labels: {} }), '{"small":0}');
assert.equal(text({ small: 1n, large: 2, other: undefined }), '{"small":1,"large":2}');
assert.equal(
  text(runInNewContext("({ small: 1, data: Uint8Array.of(0), at: new Date(0), labels: { a: '' } })")),
  '{"small":1,"data":"AA","at":"1970-01-01T00:00:00.000Z","labels":{"a":""}}',
);
class WithGetter {
  small = 1;
  get on() {
    return true;
  }
}
assert.equal(text(new WithGetter()), '{"small":1,"on":true}');
assert.equal(text({ __proto__: { on: true }, small: 1 }), '{"small":1,"on":true}');
assert.equal(text({ small: 1, labels: { __proto__: { a: "" }, b: "" } }), '{"small":1,"labels":{"a":"","b":""}}');
assert.throws(() => text({ __proto__: { tenant: "acme" }, small: 1 }), /does not declare/);
Object.prototype.on = true;
assert.equal(text({ small: 1 }), '{"small":1}');
delete Object.prototype.on;
assert.deepEqual(message.decode('{"small":0,"on":false,"labels":{}}'), { small: 0 });
const inheriting = define(given.description.replace('"on"', '"constructor"').replace('"data"', '"__proto__"'));
const absent = inheriting.decode('{"small":0,"constructor":false}');
assert.deepEqual([absent.constructor, absent.__proto__], [undefined, undefined]);
assert.equal(new TextDecoder().decode(inheriting.encode(absent)), '{"small":0}');
assert.throws(() => message.decode('{"small":0,"tags":["\\ud83d\ude00"]}'), { kind: "malformed" });

for (const [field, bad] of Object.entries({
  small: [undefined, null, "1", 0.5, -1, NaN, true, 2 ** 53 + 2, 1e21],
  large: [2 ** 53, 2n ** 63n, "1"],
  on: [null, 0, "false"],
  data: ["AA", [0], new Uint8Array(5), new Uint16Array(1)],
  at: [0, "1970-01-01T00:00:00.000Z", new Date(NaN), new Date("+010000-01-01"), new Date("0000-01-01")],
  tags: ["a", [1], [, "a"], ["\n"], ["\ud800"], ["ééé"], ["a", "b", "c"]],
  labels: [[], { a: 1 }, { a: "\r" }, { a: "", A: "" }, { "\n": "" }, new Map([[1, ""]])],
})) {
  for (const write of ["encode", "signedBytes"]) {
    for (const one of bad) assert.throws(() => message[write]({ ...value, [field]: one }), { kind: "invalid", field });
  }
}
assert.throws(() => message.signedBytes({ ...value, tenant: "acme" }), Refusal);
assert.throws(() => define(given.description.replace('"bool"', '"float"')), /does not know/);

const pkcs8 = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), Buffer.from(given.seed, "base64")]);
const privateKey = await crypto.subtle.importKey("pkcs8", pkcs8, "Ed25519", false, ["sign"]);
const publicKey = await crypto.subtle.importKey("raw", Buffer.from(given.keys[0], "base64"), "Ed25519", true, ["verify"]);
await assert.rejects(message.sign({ privateKey, publicKey: imported }, value), { kind: "bad-key" });
process.stdout.write(await message.sign({ privateKey, publicKey }, value));
