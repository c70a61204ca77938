"""Another reader of the requests of request.mjs."""
import json


def decode(wire: str) -> list[str]:
    role = json.loads(wire)["role"]
    return [role] if isinstance(role, str) else []
