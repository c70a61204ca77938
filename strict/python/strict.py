"""Messages declared with grantwire's Go package strict.

    ticket = strict.define(Path("ticket.json").read_text(encoding="utf-8"))
    value = ticket.decode(data)

A value is a dict by the message's keys. Text, lines and an enum are a str, a time is a datetime with
a zone, and bytes, integers, booleans, lists and maps are Python's own. An optional field that is left
out, zero or empty has no key. A refusal is a ValueError.

Only sign and verify need a package, which is cryptography. grantwire's docs/formats.md has the formats.
"""

# Everything goes through items: a value as it is spelled on the wire, without quotes or escapes.

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

    PublicKey = bytes | str | Ed25519PublicKey  # 32 bytes, or their base64

__all__ = ["Item", "Kind", "Message", "Refusal", "Value", "Verified", "define", "verify"]

Item = str | int | bool | bytes | datetime
Value = dict[str, Item | list[Item] | dict[str, Item]]
Kind = Literal["malformed", "too-large", "invalid", "other-message", "unknown-key", "bad-signature", "bad-key"]

_FORMAT = "grantwire strict v1"


class Refusal(ValueError):
    """Why a message was refused. It never repeats the input."""

    def __init__(self, kind: Kind, reason: str, field: str = "") -> None:
        super().__init__(kind, reason, field)
        self.kind = kind
        self.reason = reason
        self.field = field  # a declared key, or empty if the fault is in none

    def __str__(self) -> str:
        return f'{self.kind}: field "{self.field}": {self.reason}' if self.field else f"{self.kind}: {self.reason}"


# Bytes and text.


def _text_of(data: bytes | str, most: int) -> str:
    if isinstance(data, str):
        data = data[: most + 1].encode(errors="surrogatepass")
    if len(data) > most:
        raise Refusal("too-large", f"want at most {most} bytes")
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        raise Refusal("malformed", "invalid UTF-8") from None


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _from_base64(encode: Callable[[bytes], str], text: str) -> bytes | None:
    # The decoder skips strange characters and ignores unused bits. Encoding again refuses both.
    try:
        data = base64.urlsafe_b64decode(text + "==")
    except ValueError:
        return None
    return data if encode(data) == text else None


_ENCODER = json.JSONEncoder(ensure_ascii=False)


def _quote(text: str) -> str:
    return _ENCODER.encode(text).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _count(n: int) -> bytes:
    return n.to_bytes(4, "big")


def _part(text: str) -> bytes:
    data = text.encode()
    return _count(len(data)) + data


# Types of one item.


class _Described(TypedDict, total=False):
    """A type in a description. The last three keys belong to a field."""

    type: str
    least: int
    most: int
    min: str
    max: str
    names: list[str]
    keys: _Described
    of: _Described
    key: str
    presence: str
    zero: str


class _Description(TypedDict, total=False):
    format: str
    name: str
    max_size: int
    fields: list[_Described]
    case_folding: list[list[int]]


class _Scalar:
    rule: str
    token: re.Pattern[str] | None = None  # what the JSON of an item matches, unless it is a string

    def read(self, item: str) -> Item | None:
        """Returns None for an item that is not allowed."""
        raise NotImplementedError

    def spell(self, value: object) -> str | None:
        """Returns None for a value of another type."""
        # Not str(), which gives the name of a member of an Enum.
        return str.__str__(value) if isinstance(value, str) else None


class _Text(_Scalar):
    refused = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
    exception = ""

    def __init__(self, described: _Described) -> None:
        self.least, self.most = described.get("least", 0), described.get("most", 0)
        self.rule = f"must be a str of {self.least} to {self.most} bytes, with no control character{self.exception}"

    def read(self, item: str) -> Item | None:
        return item if not self.refused.search(item) and self.least <= len(item.encode()) <= self.most else None


class _Lines(_Text):
    refused = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]|\r(?!\n)")
    exception = " but tabs and line ends"


class _Enum(_Scalar):
    def __init__(self, described: _Described) -> None:
        self.names = frozenset(described["names"])
        self.rule = f"must be one of the {len(self.names)} declared names"

    def read(self, item: str) -> Item | None:
        return item if item in self.names else None


class _Int(_Scalar):
    token = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
    digits = re.compile(r"0|-?[1-9][0-9]{0,18}")

    def __init__(self, described: _Described) -> None:
        self.min, self.max = int(described["min"]), int(described["max"])
        self.rule = f"must be a whole number from {self.min} to {self.max}, in digits"

    def read(self, item: str) -> Item | None:
        return int(item) if self.digits.fullmatch(item) and self.min <= int(item) <= self.max else None

    def spell(self, value: object) -> str | None:
        if not isinstance(value, int) or isinstance(value, bool) or value.bit_length() > 64:
            return None
        return str(int(value))


class _Bool(_Scalar):
    token = re.compile("true|false")

    def __init__(self, _: _Described) -> None:
        self.rule = "must be true or false"

    def read(self, item: str) -> Item | None:
        return item == "true"

    def spell(self, value: object) -> str | None:
        return str(value).lower() if isinstance(value, bool) else None


class _Bytes(_Scalar):
    def __init__(self, described: _Described) -> None:
        self.least, self.most = described.get("least", 0), described.get("most", 0)
        self.rule = f"must be {self.least} to {self.most} bytes, and on the wire unpadded base64url"

    def read(self, item: str) -> Item | None:
        data = _from_base64(_base64url, item)
        return data if data is not None and self.least <= len(data) <= self.most else None

    def spell(self, value: object) -> str | None:
        return _base64url(bytes(value)) if isinstance(value, (bytes, bytearray)) else None


class _Time(_Scalar):
    spelling = re.compile(r"(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)\.(\d{3})Z", re.ASCII)

    def __init__(self, _: _Described) -> None:
        self.rule = "must be a datetime with a zone, in whole milliseconds; on the wire like 2006-01-02T15:04:05.000Z"

    def read(self, item: str) -> Item | None:
        if not (match := self.spelling.fullmatch(item)):
            return None
        year, month, day, hour, minute, second, millisecond = map(int, match.groups())
        try:
            return datetime(year, month, day, hour, minute, second, 1000 * millisecond, timezone.utc)
        except ValueError:
            return None

    def spell(self, value: object) -> str | None:
        if not isinstance(value, datetime) or value.utcoffset() is None:
            return None
        try:
            utc = value.astimezone(timezone.utc).replace(tzinfo=None)
        except OverflowError:
            return None
        return None if utc.microsecond % 1000 else utc.isoformat(timespec="milliseconds") + "Z"


_SCALARS: dict[str, Callable[[_Described], _Scalar]] = {
    "text": _Text, "lines": _Lines, "enum": _Enum, "int": _Int, "bool": _Bool, "bytes": _Bytes, "time": _Time,
}


def _scalar(described: _Described) -> _Scalar:
    name = described["type"]
    if name not in _SCALARS:
        raise ValueError(f'the description has the type "{name}", which this version of strict.py does not know')
    return _SCALARS[name](described)


# JSON. json.loads keeps the last of two equal keys, takes NaN and lets lone surrogates through, so
# that module reads only the inside of a string.

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.field = ""

    def malformed(self, reason: str) -> Refusal:
        return Refusal("malformed", reason, self.field)

    def peek(self) -> str:
        """Skips white space, and returns the next character, or "" at the end."""
        if self.text[self.at : self.at + 1] <= " " and (space := _SPACE.match(self.text, self.at)):
            self.at = space.end()
        return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self.at += 1
        return found

    def expect(self, character: str) -> None:
        if not self.take(character):
            raise self.malformed(f"want {character}")

    def each(self, opening: str, closing: str) -> Iterator[None]:
        """Yields before each element, for the caller to read it."""
        self.expect(opening)
        if self.take(closing):
            return
        yield
        while self.take(","):
            yield
        self.expect(closing)

    def key(self) -> str:
        key = self.string()
        self.expect(":")
        return key

    def string(self) -> str:
        if self.peek() != '"':
            raise self.malformed("want a string")
        text: str
        try:
            text, self.at = _DECODER.raw_decode(self.text, self.at)
        except ValueError:
            raise self.malformed("the string is not closed, or has a bad escape or a control character") from None
        if not text.isascii() and _SURROGATE.search(text):
            raise self.malformed("a lone surrogate")
        return text

    def item(self, scalar: _Scalar) -> str:
        if not scalar.token:
            return self.string()
        self.peek()
        if not (match := scalar.token.match(self.text, self.at)):
            raise self.malformed(scalar.rule)
        self.at = match.end()
        return match[0]


# Fields. The items of a map are each key and then its value.


class _Field:
    def __init__(self, described: _Described, folding: dict[int, int]) -> None:
        self.key, self.presence, self.zero = described["key"], described["presence"], described.get("zero")
        if self.presence not in ("required", "optional", "added"):
            raise ValueError(f'"{self.key}" has an unknown presence')
        keys, of = described.get("keys"), described.get("of")
        if keys and not folding:
            raise ValueError("the description lacks case_folding")
        self.folding = folding
        self.type = _scalar(of or described)
        self.keys = _scalar(keys) if keys else None
        self.range = (described.get("least", 0), described.get("most", 0)) if of else None
        self.type_name = described["type"]
        if of:
            self.type_name = f"map from {keys['type']} to {of['type']}" if keys else f"list of {of['type']}"

    def invalid(self, reason: str) -> Refusal:
        return Refusal("invalid", reason, self.key)

    def leaves_out(self, items: list[str]) -> bool:
        return self.presence != "required" and (not items or items[0] == self.zero)

    def scan(self, reader: _Reader) -> list[str]:
        """Reads the JSON of the field, and returns its items, which are not yet checked."""
        if not self.range:
            return [reader.item(self.type)]
        if not self.keys:
            return [reader.item(self.type) for _ in reader.each("[", "]")]
        return [item for _ in reader.each("{", "}") for item in (reader.key(), reader.item(self.type))]

    def read(self, items: list[str]) -> Item | list[Item] | dict[str, Item]:
        """Checks the items, and returns their value."""
        if not self.range:
            return self.read_one(self.type, items[0])
        least, most = self.range
        if not least <= len(items) // (2 if self.keys else 1) <= most:
            raise self.invalid(f"must be {least} to {most} items long")
        if not self.keys:
            return [self.read_one(self.type, item) for item in items]
        keys = items[::2]
        for key in keys:
            self.read_one(self.keys, key, "a key ")
        if len({key.translate(self.folding) for key in keys}) < len(keys):
            raise self.invalid("a key must differ from the others in more than letter case")
        return {key: self.read_one(self.type, item) for key, item in zip(keys, items[1::2])}

    def read_one(self, scalar: _Scalar, item: str, what: str = "") -> Item:
        if (value := scalar.read(item)) is None:
            raise self.invalid(what + scalar.rule)
        return value

    def spell(self, value: object) -> list[str]:
        """Checks a value, and returns its items, or none if it is left out."""
        if value is None and self.presence == "required":
            raise self.invalid("it is missing")
        items = [] if value is None else self.items_of(value)
        if self.leaves_out(items):
            return []
        self.read(items)
        return items

    def items_of(self, value: object) -> list[str]:
        if not self.range:
            return [self.spell_one(self.type, value)]
        if not self.keys:
            if not isinstance(value, (list, tuple)):
                raise self.invalid("must be a list")
            return [self.spell_one(self.type, element) for element in value]
        if not isinstance(value, Mapping):
            raise self.invalid("must be a dict")
        entries = [(self.spell_one(self.keys, key), self.spell_one(self.type, value[key])) for key in value]
        return [item for entry in sorted(entries) for item in entry]

    def spell_one(self, scalar: _Scalar, value: object) -> str:
        if (item := scalar.spell(value)) is None:
            raise self.invalid(scalar.rule)
        return item

    def json(self, items: list[str]) -> str:
        def one(item: str) -> str:
            return item if self.type.token else _quote(item)

        if not self.range:
            return one(items[0])
        if not self.keys:
            return "[" + ",".join(map(one, items)) + "]"
        return "{" + ",".join(f"{_quote(key)}:{one(item)}" for key, item in zip(items[::2], items[1::2])) + "}"


# Messages.


@dataclass(frozen=True)
class Verified:
    """What a signed message holds."""

    value: Value
    name: str  # of the message, which tells versions apart
    key_index: int  # of the key that signed, among those given to verify


class Message:
    """A declared message, from define. Each method raises a Refusal where Go returns an error."""

    def __init__(self, description: _Description) -> None:
        if not isinstance(description, dict) or description.get("format") != _FORMAT:
            raise ValueError(f'want a description in the format "{_FORMAT}"')
        # The description's table, since each runtime has its own version of Unicode.
        runs = description.get("case_folding", [])
        folding = {c: c + offset for first, last, step, offset in runs for c in range(first, last + 1, step)}
        self.name = description["name"]
        self.max_size = description["max_size"]  # the most bytes that decode reads
        self._fields = {field["key"]: _Field(field, folding) for field in description["fields"]}

    def decode(self, data: bytes | str) -> Value:
        """Reads one whole message."""
        found = self._scan(_Reader(_text_of(data, self.max_size)))
        value: Value = {}
        for key, field in self._fields.items():
            if key in found:
                value[key] = field.read(found[key])
                # A zero has the signed bytes of a field that is left out, so no caller may tell them apart.
                if field.leaves_out(found[key]):
                    del value[key]
        return value

    def _scan(self, reader: _Reader) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for _ in reader.each("{", "}"):
            if not (field := self._fields.get(reader.key())):
                raise reader.malformed("unknown key (letter case counts)")
            reader.field = field.key
            if field.key in found:
                raise reader.malformed("the key is repeated")
            found[field.key] = field.scan(reader)
            reader.field = ""
        if reader.peek():
            raise reader.malformed("nothing may follow the object")
        for key, field in self._fields.items():
            if field.presence == "required" and key not in found:
                raise Refusal("malformed", "it is missing", key)
        return found

    def _spell(self, value: Mapping[str, object]) -> list[tuple[_Field, list[str]]]:
        if not isinstance(value, Mapping):
            raise Refusal("invalid", "want a dict")
        if any(key not in self._fields and value[key] is not None for key in value):
            raise Refusal("invalid", f"a key is set that {self.name} does not declare")
        return [(field, field.spell(value.get(key))) for key, field in self._fields.items()]

    def encode(self, value: Mapping[str, object]) -> bytes:
        """Returns one line of JSON. It refuses what decode would, and a key that is not declared."""
        members = [f'"{f.key}":{f.json(items)}' for f, items in self._spell(value) if not f.leaves_out(items)]
        return ("{" + ",".join(members) + "}").encode()

    def signed_bytes(self, value: Mapping[str, object]) -> bytes:
        """Returns the bytes to sign, MAC or hash, which no other value or message has."""
        parts = [_FORMAT.encode(), _part(self.name)]
        for field, items in self._spell(value):
            if items or field.presence != "added":
                parts += [_part(field.key), _part(field.type_name), _count(len(items)), *map(_part, items)]
        return b"".join(parts)

    def sign(self, key: Ed25519PrivateKey, value: Mapping[str, object]) -> str:
        """Returns a signed message: one line of text. It is valid for ever, and as often as it is shown."""
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        if not isinstance(key, Ed25519PrivateKey):
            raise Refusal("bad-key", "want an Ed25519PrivateKey")
        public = _raw_key(key.public_key())
        signature = key.sign(self.signed_bytes(value))
        return f"{self.name} {_base64(public)} {_base64(signature)} {self.encode(value).decode()}"

    def verify(self, signed: bytes | str, *keys: PublicKey) -> Verified:
        """Decodes a signed message, if one of the keys signed it. A key may also be 32 bytes, or their base64."""
        return verify([self], signed, *keys)


def define(description_text: str | bytes) -> Message:
    """Reads what a Go message's Describe returned."""
    # As bytes, so that a byte order mark is skipped.
    return Message(json.loads(description_text.encode() if isinstance(description_text, str) else description_text))


# Signed messages.

_HEADER = re.compile(r"([^ ]{0,64}) ([^ ]{44}) ([^ ]{88}) ")
_MAX_HEADER = 64 + 44 + 88 + 3

# Every spelling of the y of a point of small order. Anyone can sign for one, and OpenSSL takes it.
_SMALL_ORDER = (
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=",
    "AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=",
    "JuiVj8KyJ7BFw/SJ8u+Y8NXfrAXTxjM5sTgCiG1T/AU=",
    "xxdqcD1N2E+6PAt2DRBnDyogU/osOczGTsf9d5KsA3o=",
    "7P///////////////////////////////////////38=",
    "7f///////////////////////////////////////38=",
    "7v///////////////////////////////////////38=",
)


def _raw_key(key: PublicKey) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    if isinstance(key, Ed25519PublicKey):
        return key.public_bytes(Encoding.Raw, PublicFormat.Raw)
    raw = _from_base64(_base64, key.strip()) if isinstance(key, str) else key
    if not isinstance(raw, bytes) or len(raw) != 32:
        raise Refusal("bad-key", "want an Ed25519 public key: 32 bytes, their base64, or an Ed25519PublicKey")
    return raw


def verify(versions: Sequence[Message], signed: bytes | str, *keys: PublicKey) -> Verified:
    """Is Message.verify with the version that the signed message names."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    text = _text_of(signed, _MAX_HEADER + max((message.max_size for message in versions), default=0))
    header = _HEADER.match(text)
    key, signature = (header and _from_base64(_base64, header[group]) for group in (2, 3))
    if not (header and key and len(key) == 32 and signature and len(signature) == 64):
        raise Refusal("malformed", "want a name, a key, a signature and JSON, with one space between them")
    named = [version for version in versions if version.name == header[1]]
    if not named:
        raise Refusal("other-message", "it was signed under a name that this reader does not take")
    if len(named) > 1:
        raise ValueError(f"two versions are named {header[1]}: give only the one with the added fields")
    message = named[0]
    trusted = [_raw_key(candidate) for candidate in keys]
    if key not in trusted:
        raise Refusal("unknown-key", "it names a key that this reader does not trust")
    if _base64(key[:31] + bytes([key[31] & 0x7F])) in _SMALL_ORDER:
        raise Refusal("bad-key", "anyone can sign for a point of small order, such as a key of zeros")

    data = text[header.end() :].encode()
    value = message.decode(data)
    if message.encode(value) != data:
        raise Refusal("malformed", "the JSON is not as its signer wrote it: was white space or a line end added?")
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message.signed_bytes(value))
    except InvalidSignature:
        raise Refusal("bad-signature", "the key did not sign this value of this declaration") from None
    return Verified(value, message.name, trusted.index(key))
