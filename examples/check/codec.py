"""An adapter for `grantwire check`. Copy it, and put your own code in these three."""
import json
import sys

def encode(role, label):
    return json.dumps({"role": role, "label": label})

def decode(wire):
    try:
        role = json.loads(wire)["role"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []  # no request
    return [role] if isinstance(role, str) else []

def join(fields):
    return json.dumps(fields)

# Keep the operations of the properties that you check. To refuse, return {"reject": "why"}.
OPERATIONS = {
    "check.describe": lambda: {"out": {
        "authorities": ["viewer", "admin"],  # text
        "fields": ["ann", "viewer"],  # distinct
        "samples": [encode("viewer", "notes"), encode("admin", "deploy")],  # agree
    }},
    "check.write": lambda text: {"out": {"wire": encode("viewer", text)}},  # inert
    "check.encode": lambda authority, texts: {"out": {"wire": encode(authority, texts[0])}},
    "check.decode": lambda wire: {"out": {"authorities": decode(wire)}},
    "check.join": lambda fields: {"out": {"wire": join(fields)}},
}

# An exception ends the process, and the input that caused it is reported.
for line in sys.stdin:
    request = json.loads(line)
    operation = OPERATIONS.get(request["op"])
    print(json.dumps(operation(**request["in"]) if operation else {"unsupported": True}), flush=True)
