"""Run by languages_test.go. It prints a signed message for Go to verify."""

import base64
import enum
import json
import sys
import unittest
from datetime import datetime, timedelta, timezone

import strict
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

check = unittest.TestCase()
given = json.load(sys.stdin.buffer)
message = strict.define("\ufeff" + given["description"])
at = datetime(1970, 1, 1, 0, 0, 1, 1000, timezone.utc)
value: strict.Value = {
    "small": 2**53, "large": 2**53 + 1, "on": True, "data": b"\xff", "at": at, "tags": ["é"],
    "labels": {"__proto__": "a\n", "9": "", "10": ""},
}

raw = base64.b64decode(given["keys"][1])
for key in (given["keys"][1], given["keys"][1] + "\r\n", raw, Ed25519PublicKey.from_public_bytes(raw)):
    got = strict.verify([strict.define(given["older"]), message], given["signed"], given["keys"][0], key)
    check.assertEqual(got, strict.Verified(value, "sample-v2", 1))
check.assertRaisesRegex(ValueError, "^unknown-key", message.verify, given["signed"])
check.assertRaisesRegex(ValueError, "^bad-key", message.verify, given["signed"], given["keys"][1], b"short")
check.assertRaisesRegex(ValueError, "two versions are named", strict.verify, [message, message], given["signed"], raw)
for key, forged in given["weak"]:
    check.assertRaisesRegex(ValueError, "^bad-key", strict.define(given["empty"]).verify, forged, key)


class Tag(str, enum.Enum):
    FIRST = "é"


elsewhere = at.astimezone(timezone(timedelta(hours=-5)))
check.assertEqual(message.encode({**value, "at": elsewhere, "tags": (Tag.FIRST,)}), message.encode(value))
zeros: dict[str, object] = {"small": 0, "large": 0, "on": False, "data": b"", "at": None, "tags": [], "labels": {}}
check.assertEqual(message.encode(zeros), b'{"small":0}')
check.assertEqual(message.decode(b'{"small":0,"on":false,"labels":{}}'), {"small": 0})
check.assertRaisesRegex(ValueError, "^malformed", message.decode, '{"small":0,"tags":["\\ud83d\ude00"]}')

bad: dict[str, list[object]] = {
    "small": [None, "1", 1.0, -1, True, 2**53 + 1, 10**5000],
    "on": [0, "false"],
    "data": ["AA", [0], bytes(5)],
    "at": [0, at.replace(tzinfo=None), at.replace(microsecond=1), at.date(), datetime.max.replace(tzinfo=elsewhere.tzinfo)],
    "tags": ["a", [1], [None], ["\n"], ["\ud800"], ["ééé"], ["a", "b", "c"]],
    "labels": [[], {"a": 1}, {"a": "\r"}, {"a": "", "A": ""}, {"\n": ""}, {1: ""}],
}
for write in (message.encode, message.signed_bytes):
    for field, values in bad.items():
        for one in values:
            check.assertRaisesRegex(ValueError, f'^invalid: field "{field}"', write, {**value, field: one})
    check.assertRaisesRegex(ValueError, "does not declare", write, {**value, "tenant": "acme"})
check.assertRaisesRegex(ValueError, "does not know", strict.define, given["description"].replace('"bool"', '"float"'))

private = Ed25519PrivateKey.from_private_bytes(base64.b64decode(given["seed"]))
sys.stdout.buffer.write(message.sign(private, value).encode())
