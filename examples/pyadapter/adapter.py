"""Puts strict.py behind the strict operations of docs/corpus.md:

    grantwire replay ticket.json --against 'python3 examples/pyadapter/adapter.py'

To test a reader of your own, copy this file and change the three operations.
"""

import json
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "strict" / "python"))
import strict

Values = dict[str, str]

define = lru_cache(maxsize=1)(strict.define)


def data(inputs: Values, name: str) -> bytes:
    """Any input x may come as x_hex."""
    return bytes.fromhex(inputs[f"{name}_hex"]) if f"{name}_hex" in inputs else inputs[name].encode()


def decode(message: strict.Message, inputs: Values) -> Values:
    return {"signed_bytes": message.signed_bytes(message.decode(data(inputs, "wire"))).hex()}


def encode(message: strict.Message, inputs: Values) -> Values:
    return {"wire": message.encode(message.decode(data(inputs, "wire"))).decode()}


def verify(message: strict.Message, inputs: Values) -> Values:
    verified = message.verify(data(inputs, "signed"), inputs["public_key"])
    return {"signed_bytes": message.signed_bytes(verified.value).hex()}


OPERATIONS: dict[str, Callable[[strict.Message, Values], Values]] = {
    "strict.decode": decode, "strict.encode": encode, "strict.verify": verify,
}


def answer(operation: str, inputs: Values) -> dict[str, object]:
    if operation not in OPERATIONS:
        return {"unsupported": True}
    try:
        return {"out": OPERATIONS[operation](define(inputs["description"]), inputs)}
    except strict.Refusal as refusal:  # anything else is a bug, and must not pass for a refusal
        return {"reject": refusal.kind, "message": str(refusal)}


for line in sys.stdin.buffer:
    request = json.loads(line)
    print(json.dumps(answer(request["op"], request["in"])), flush=True)
