"""A writer, for `grantwire check inert --reader shell`."""
import shlex


def write(text: str) -> str:
    return f"grep -c -e {shlex.quote(text)} notes.txt"
