"""Reads a ticket that the relay has verified, on standard input:

    PYTHONPATH=../../strict/python python3 worker.py ticket.json
"""

import sys
from pathlib import Path

import strict

ticket = strict.define(Path(sys.argv[1]).read_bytes())
job = ticket.decode(sys.stdin.buffer.read())
print(job["tenant"], job["targets"], job.get("labels"), "priority", job.get("priority"))
print(job.get("note", ""))
