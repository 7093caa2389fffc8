"""Replacing the keys in one value: undo a layer, replace what is under it, and redo the layer.

The layers are those that a scan undoes. One under which nothing changes keeps its bytes.
"""

import pickletools
import re
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import apsw

from agentfootprint.checkpointer.msgpack_structure import read_header, read_members
from agentfootprint.shrink.erasing.credentials import encoders, signed
from agentfootprint.shrink.erasing.credentials.encoders import UnreachableError
from agentfootprint.shrink.erasing.credentials.stand_ins import (
    allowance_for,
    holds_key,
    keys_in_text,
    stand_in,
)
from agentfootprint.sources.decode import binary, bytes_as_text, containers
from agentfootprint.sources.decode.allowance import PastLimitError
from agentfootprint.sources.decode.json_text import NOT_JSON, find_embedded, parse_json

Cell = TypeVar("Cell")
Edit = tuple[int, int, bytes]
"""Where some bytes start and end, and what takes their place."""

UNKNOWN_FORMAT = "it is in a format that cannot safely be written"

_SHORTEST_KEY = 20
_SIGNED_TOKEN_END = re.compile(rb"\.[\w-]{20}")
_MSGPACK_STRINGS = {*range(0xA0, 0xC0), 0xD9, 0xDA, 0xDB}
_MSGPACK_BINARIES = (0xC4, 0xC5, 0xC6)
_COUNTED_OPCODE = re.compile("(SHORT_)?BIN(UNICODE|BYTES)8?")
_REMEMBERED_BYTES = 16 << 20


@dataclass
class Findings:
    """What came of the keys in one place."""

    replaced: Counter[tuple[str, bytes]] = field(default_factory=Counter, repr=False)
    """How often each key was replaced, by its kind and itself."""
    left: set[str] = field(default_factory=set)
    """The reasons why others stay."""

    def add(self, other: "Findings") -> None:
        self.replaced.update(other.replaced)
        self.left |= other.left


class Replacer:
    """Replaces the keys in values, and adds what it did to `findings`."""

    def __init__(self) -> None:
        self.findings = Findings()
        self._allowance = allowance_for([])
        self._recent: dict[bytes, tuple[bytes, Findings]] = {}
        self._recent_bytes = 0

    def cell(self, value: Cell) -> Cell:
        """A string or a blob without its keys. Any other value is given back."""
        if isinstance(value, str):
            text = self.text(value.encode(errors="surrogatepass"))
            return text.decode(errors="surrogatepass")  # type: ignore[return-value]
        if isinstance(value, bytes):
            return self._whole(self._blob, value, value)  # type: ignore[return-value]
        return value

    def text(self, text: bytes, *, keep_length: bool = False) -> bytes:
        """Text without its keys. `keep_length` is for a line of JSON, which spaces can pad."""
        layer = self._line if keep_length else self._text
        return self._whole(layer, text, text.decode(errors="replace"))

    def _whole(self, layer: Callable[[bytes], bytes], data: bytes, value: str | bytes) -> bytes:
        """Rewrite a stored value, and have the scan's own decoder confirm that no key is left."""
        if len(data) < _SHORTEST_KEY or not holds_key(value):
            return data
        self._allowance = allowance_for([data])
        new, findings = self._attempt(layer, data)
        seen = new if isinstance(value, bytes) else new.decode(errors="replace")
        findings.left = (findings.left or {UNKNOWN_FORMAT}) if holds_key(seen) else set()
        self.findings.add(findings)
        return new

    def _attempt(self, layer: Callable[[bytes], bytes], data: bytes) -> tuple[bytes, Findings]:
        """What a layer makes of `data`, with its own findings. If it gives up, nothing changes."""
        outer, self.findings = self.findings, Findings()
        try:
            return layer(data), self.findings
        except UnreachableError as error:
            return data, Findings(left={str(error)})
        except (PastLimitError, RecursionError):
            return data, Findings(left={"it is too large or too deeply nested to rewrite"})
        except containers.DAMAGE:
            return data, Findings(left={"it is in damaged data"})
        finally:
            self.findings = outer

    def _inner(self, layer: Callable[[bytes], bytes], data: bytes) -> bytes:
        """`_attempt`, for a part whose failure leaves the rest to be rewritten."""
        new, findings = self._attempt(layer, data)
        self.findings.add(findings)
        return new

    def _leave(self, value: object, reason: str) -> None:
        if holds_key(value):
            self.findings.left.add(reason)

    def _line(self, line: bytes) -> bytes:
        content = line.rstrip(b"\r\n")
        new = self._text(content)
        if len(new) > len(content):
            raise UnreachableError("its line would grow, and offsets may point past that line")
        return new.ljust(len(content)) + line[len(content) :]

    def _text(self, text: bytes) -> bytes:
        if len(text) < _SHORTEST_KEY:
            return text
        if text[0] in b'{["\xef' and parse_json(text) is not NOT_JSON:
            return self._json(text)
        is_word = len(text) >= bytes_as_text.SHORTEST and b" " not in text
        if is_word and bytes_as_text.decode_spelled_bytes(text) is not None:
            return self._inner(self._spelled, text)
        if b'"' not in text:
            return self._prose(text)
        decoded, parts, done = text.decode(errors="surrogateescape"), [], 0
        for start, end, _ in find_embedded(decoded, self._allowance.expand):
            parts += [self._prose(_raw(decoded[done:start])), self._json(_raw(decoded[start:end]))]
            done = end
        return b"".join([*parts, self._prose(_raw(decoded[done:]))])

    def _prose(self, text: bytes) -> bytes:
        edits = []
        for run in bytes_as_text.EMBEDDED_RUN.finditer(text):
            if text.endswith(b".", 0, run.start()) and _SIGNED_TOKEN_END.match(text, run.end()):
                self._leave(run[0].decode(), signed.REASON)  # The claims of a JSON Web Token.
            else:
                edits.append((*run.span(), self._inner(self._spelled, run[0])))
        text, edits = _edited(text, edits), []
        for kind, start, end in keys_in_text(text):
            self.findings.replaced[kind, text[start:end]] += 1
            edits.append((start, end, stand_in(text[start:end])))
        return _edited(text, edits)

    def _spelled(self, text: bytes) -> bytes:
        old = bytes_as_text.decode_spelled_bytes(text)
        if old is None or (new := self._blob(old)) == old:
            return text
        return encoders.spell_like(text, old, new)

    def _json(self, text: bytes) -> bytes:
        spans = signed.spans_in_json(text)
        edits = []
        for token in signed.JSON_TOKEN.finditer(text):
            start, end = token.start() + 1, token.end() - 1
            if end - start < _SHORTEST_KEY:
                continue
            while spans and spans[-1][1] < start:
                spans.pop()
            old = encoders.unescape(text[start:end])
            if spans and spans[-1][0] < start:
                self._leave(old.decode(errors="replace"), signed.REASON)
            elif (new := self._text(old)) != old:
                edits.append((start, end, encoders.escape_like(text[start:end], old, new)))
        return _edited(text, edits)

    def _blob(self, data: bytes) -> bytes:
        """A message that a thousand checkpoints hold is rewritten once, and then remembered."""
        if len(data) < _SHORTEST_KEY:
            return data
        if (known := self._recent.get(data)) is None:
            known = self._attempt(self._binary, data)
            if self._recent_bytes > _REMEMBERED_BYTES:
                self._recent, self._recent_bytes = {}, 0
            self._recent[data] = known
            self._recent_bytes += 2 * len(data) + 512
        self.findings.add(known[1])
        return known[0]

    def _binary(self, data: bytes) -> bytes:
        if not holds_key(data):
            return data
        if data[0] >= 0x80 and read_members(memoryview(data), 1):
            return self._msgpack(data)
        if data[0] >= 0xC0 and apsw.jsonb_detect(data):
            with closing(apsw.Connection(":memory:")) as db:
                old = db.execute("SELECT json(?)", (data,)).get.encode()
                new = self._json(old)
                return data if new == old else db.execute("SELECT jsonb(?)", (new.decode(),)).get
        if binary.may_be_pickle(data) and binary.deserialise(data) is not binary.UNDECODED:
            return self._pickle(data)
        if kind := containers.container_kind(data):
            return self._container(kind, data)
        if binary.is_media(data) or b"\0" in data or not binary.is_text(data):
            raise UnreachableError(UNKNOWN_FORMAT)
        return self._text(data)

    def _container(self, kind: str, data: bytes) -> bytes:
        if kind == "utf16":
            codec = "utf-16-le" if data[0] == 0xFF else "utf-16-be"
            return data[:2] + self._text(data[2:].decode(codec).encode()).decode().encode(codec)
        if kind not in encoders.COMPRESSIONS:
            raise UnreachableError(f"it is inside a {kind} file")
        old = bytearray()
        for _, blocks in containers.stream_members(kind, [data]):
            for block in blocks:
                old += block
                if len(old) > self._allowance.largest_record:
                    raise PastLimitError
        new = self._blob(bytes(old))
        return data if new == old else b"".join(encoders.compress(kind, [new], len(new)))

    def _msgpack(self, data: bytes) -> bytes:
        if len(data) < _SHORTEST_KEY:
            return data
        header = read_header(data)
        head, old = data[: header.length], data[header.length :]
        if header.kind in ("map", "array"):
            if header.kind == "map" and signed.is_signed_map(data):
                self._leave(data, signed.REASON)
                return data
            members = read_members(memoryview(old), header.members)
            if len(members) != header.members:
                raise UnreachableError(UNKNOWN_FORMAT)
            return head + b"".join(self._msgpack(bytes(member)) for member in members)
        if data[0] in _MSGPACK_STRINGS:
            kind, new = "str", self._text(old)
        else:
            kind, new = "bin" if data[0] in _MSGPACK_BINARIES else "ext", self._blob(old)
        return (
            head if len(new) == len(old) else encoders.msgpack_header(head, kind, len(new))
        ) + new

    def _pickle(self, data: bytes) -> bytes:
        """Only strings that follow their length change, and keep it. So every opcode stays."""
        if signed.may_be_signed(
            data
        ):  # Without building its objects, we cannot tell what that covers.
            raise UnreachableError("it is in a pickle that may hold a signed block")
        edits = []
        for (opcode, argument, _), (_, _, end) in pairwise(pickletools.genops(data)):
            if end and _COUNTED_OPCODE.fullmatch(opcode.name):
                is_text = isinstance(argument, str)
                old = str(argument).encode(errors="surrogatepass") if is_text else argument
                assert isinstance(old, bytes)
                new = self._text(old) if is_text else self._blob(old)
                if len(new) != len(old):
                    raise UnreachableError("it is in a pickle whose length would change")
                edits.append((end - len(old), end, new))
        return _edited(data, edits)


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _edited(data: bytes, edits: list[Edit]) -> bytes:
    parts, done = [], 0
    for start, end, new in edits:
        parts += [data[done:start], new]
        done = end
    return b"".join([*parts, data[done:]]) if edits else data
