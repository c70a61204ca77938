"""Answers the check operations with the plain functions of one module."""
import sys

working_directory = sys.path.pop(0) if sys.path[0] == "" else ""  # a user's json.py must not stand in for ours

import copy
import enum
import importlib.util
import json
import os
import time
from collections.abc import Awaitable, Iterator, Mapping
from types import ModuleType
from typing import Any

path, mark = os.path.abspath(os.environ["GRANTWIRE_MODULE"]), os.environ["GRANTWIRE_MARK"]
requests, answers = os.dup(0), os.fdopen(os.dup(1), "w", encoding="ascii", newline="\n")
os.dup2(2, 1)
for stream in sys.stdout, sys.stderr:
    stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # printing must not raise
our_modules = set(sys.modules)


def load() -> ModuleType:
    sys.path[:0] = [os.path.dirname(path), working_directory]
    spec = importlib.util.spec_from_file_location("checked_module", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def to_json(value: object) -> object:
    """Gives JSON a form for what it would refuse."""
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, Mapping):
        return dict(value)
    return vars(value) if hasattr(value, "__dict__") and not isinstance(value, enum.Enum) else repr(value)


dumps = json.JSONEncoder(default=to_json, allow_nan=False).encode


def portable(authority: object) -> object:
    """An authority that JSON cannot hold, such as NaN, must not pass for a refusal."""
    try:
        dumps(authority)
    except (TypeError, ValueError):
        return repr(authority)
    return authority


user = load()
# The function gets the module's own value, which may be an enum or a dataclass.
authority_of = {dumps(a): a for a in getattr(user, "authorities", ())}
event_loop = None


def call(name: str, *arguments: object) -> object:
    global event_loop
    result = getattr(user, name)(*arguments)
    if not isinstance(result, (str, list)) and isinstance(result, Awaitable):
        import asyncio  # slow to load

        event_loop = event_loop or asyncio.new_event_loop()
        return event_loop.run_until_complete(result)
    return result


def wire(value: object) -> dict[str, str]:
    if isinstance(value, (bytes, bytearray)):
        return {"wire_hex": value.hex()}
    if isinstance(value, (str, os.PathLike)):
        return {"wire": os.fspath(value)}
    raise TypeError(f"it returned {type(value).__name__}, not a string or bytes")


def outputs(name: str, given: dict[str, Any]) -> Mapping[str, object]:
    if name == "write":
        return wire(call(name, given["text"]))
    if name == "join":
        return wire(call(name, given["fields"]))
    if name == "encode":
        return wire(call(name, copy.deepcopy(authority_of[dumps(given["authority"])]), *given["texts"]))
    found = call(name, given["wire"] if "wire" in given else bytes.fromhex(given["wire_hex"]))
    if not isinstance(found, (list, Iterator)):
        found = [] if found is None else [found]
    return {"authorities": [portable(authority) for authority in found]}


def describe() -> dict[str, object]:
    names = "authorities", "texts", "fields", "words", "ordinary", "samples"
    out = {name: getattr(user, name) for name in names if hasattr(user, name)}
    if any(isinstance(sample, bytes) for sample in out.get("samples", ())):
        out["samples_hex"] = [sample.hex() for sample in out.pop("samples")]
    return out


def sources() -> list[str]:
    """The files that the module has loaded, with the standard library's last."""
    names = [name for name in list(sys.modules) if name not in our_modules]
    names.sort(key=lambda name: name.partition(".")[0] in getattr(sys, "stdlib_module_names", ()))
    files = [getattr(sys.modules[name], "__file__", None) for name in names]
    return [file for file in files if isinstance(file, str) and file.endswith(".py")]


def answer(request: dict[str, Any]) -> str:
    name = request["op"][len("check."):]
    if name == "describe":
        return dumps({"out": describe()})
    if name == "sources":
        return dumps({"out": {"files": sources()}})
    if not callable(getattr(user, name, None)):
        return dumps({"unsupported": True, "message": f"it defines no function {name}"})
    try:
        return dumps({"out": outputs(name, request["in"])})
    except Exception as error:
        return dumps({"reject": "exception", "message": f"{type(error).__name__}: {error}"[:500]})


# Answers go out together, but soon enough that a slow function is not taken for a hung one.
pending = b""
while chunk := os.read(requests, 1 << 16):
    *lines, pending = (pending + chunk).split(b"\n")
    due = time.monotonic() + 0.002
    for line in lines:
        answers.write(f"{mark}{answer(json.loads(line))}\n")
        if time.monotonic() >= due:
            answers.flush()
            due = time.monotonic() + 0.002
    answers.flush()
