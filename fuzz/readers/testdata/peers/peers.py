"""python3 peers.py READER: as peers.mjs, with other parsers. No document is run."""
import csv
import email
import email.policy
import io
import json
import ntpath
import os
import posixpath
import sqlite3
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from collections.abc import Callable


def shell(document: str) -> object:
    return subprocess.run(["bash", "-n"], input=document.encode(), stderr=subprocess.DEVNULL, check=True).returncode


def headers(document: str) -> object:
    message = email.message_from_string(document, policy=email.policy.default)
    return [(name, len(getattr(value, "addresses", ())), len(getattr(value, "params", ())))
            for name, value in message.items()]


def path(document: str) -> object:
    system = ntpath if document.startswith("C:") else posixpath
    *directory, _, name = system.normpath(document).split(system.sep)
    return directory, name


def xml(document: str) -> object:
    builder = ET.TreeBuilder(insert_comments=True, insert_pis=True)
    return [(str(e.tag), list(e.attrib), e.tail) for e in ET.fromstring(document, ET.XMLParser(target=builder)).iter()]


def cells(document: str) -> object:
    return [len(row) for row in csv.reader(io.StringIO(document, newline=""), strict=True)]


database = sqlite3.connect(":memory:")
PARSERS: dict[str, Callable[[str], object]] = {
    "shell": shell, "headers": headers, "path": path, "xml": xml, "csv": cells, "spreadsheet": cells,
    "sql-sqlite": lambda document: bool(database.execute("EXPLAIN " + document)),
}


def each(parse: Callable[[str], object], document: str) -> str | None:
    try:
        return repr(parse(document))
    except Exception:
        return None


def postgres(documents: list[str]) -> list[str | None]:
    """The server parses the body of a function when it is declared."""
    script = """CREATE FUNCTION parses(hex text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
        EXECUTE format('CREATE OR REPLACE FUNCTION never_called() RETURNS void LANGUAGE sql AS %L',
            convert_from(decode(hex, 'hex'), 'UTF8'));
        RETURN true; EXCEPTION WHEN OTHERS THEN RETURN false; END $$; SET synchronous_commit = off;"""
    script += "".join(f"SELECT parses('{d.encode().hex()}');\n" for d in documents)
    rows = subprocess.run(["psql", "-XAtq", sys.argv[2]], input=script, capture_output=True, text=True, check=True)
    return ["parses" if row == "t" else None for row in rows.stdout.split()]


def mysql(documents: list[str]) -> list[str | None]:
    """The server reads its script from standard input, opens no socket, and only prepares."""
    with tempfile.TemporaryDirectory() as home:
        os.mkdir(f"{home}/d")
        script = "USE d;\nSET NAMES utf8mb4;\nCREATE TABLE parsed (n int) ENGINE=MEMORY;\n"
        for n, d in enumerate(documents):
            script += (f"BEGIN NOT ATOMIC DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END; "
                       f"PREPARE s FROM _utf8mb4 x'{d.encode().hex()}'; INSERT INTO parsed VALUES ({n}); END;\n")
        script += f"SELECT n FROM parsed INTO OUTFILE '{home}/parsed';\n"
        server = ["mariadbd", "--no-defaults", "--bootstrap", f"--datadir={home}", "--skip-innodb",
                  "--default-storage-engine=MEMORY"]
        subprocess.run(server, input=script, text=True, check=True)
        with open(f"{home}/parsed") as rows:
            parsed = set(map(int, rows))
    return ["parses" if n in parsed else None for n in range(len(documents))]


reader, given = sys.argv[1], json.loads(sys.stdin.buffer.read())
servers = {"sql-postgres": postgres, "sql-mysql": mysql}
print(json.dumps(servers[reader](given) if reader in servers else [each(PARSERS[reader], d) for d in given]))
