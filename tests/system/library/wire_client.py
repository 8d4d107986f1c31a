"""A client of named tables that knows only docs/protocol.md, and not the library."""

import hashlib
import hmac
import os
import socket
import struct
from urllib.parse import urlsplit

import msgpack

MASK = 2**64 - 1
AWAIT_ROUND = 2


class Server:
    def __init__(self, url, token):
        address = urlsplit(url)
        self.stream = socket.create_connection((address.hostname, address.port)).makefile("rwb")
        self.stream.write(b"\0SP\0\0\x30\0\0")
        self.stream.flush()
        assert self.stream.read(8) == b"\0SP\0\0\x31\0\0"
        key = hashlib.blake2b(token.strip(), digest_size=32).digest()
        theirs, ours = self.call("auth.hello")["nonce"], os.urandom(32)
        proof = hmac.digest(key, b"c" + theirs + ours, "sha256")
        answer = self.call("auth.prove", nonce=ours, proof=proof)
        assert answer["proof"] == hmac.digest(key, b"s" + theirs + ours, "sha256")

    def call(self, method, **body):
        message = msgpack.packb({"version": 2, "method": method}) + msgpack.packb(body)
        self.stream.write(struct.pack(">QI", len(message) + 4, 1 << 31) + message)
        self.stream.flush()
        size, _ = struct.unpack(">QI", self.stream.read(12))
        parts = msgpack.Unpacker()
        parts.feed(self.stream.read(size - 4))
        header, reply = parts
        assert "status" not in header, header
        return reply


def shard_of(key):
    return ((key ^ key >> 32) * 0x9e3779b97f4a7c15 & MASK) >> 56


def main(url, token):
    """As the only member of a table in barrier mode, adds each key below 20 to its own row."""
    coordinator = Server(url, token)
    table = coordinator.call("tables.open", name="wire", create=True, spec={"width": 1, "sync": 2})
    servers = [Server(entry.get("url") or url, token) for entry in table["map"]["servers"]]
    which = {"name": "wire", "id": table["id"], "run": table["run"]}
    assert coordinator.call("group.wait", **which, sender=5, clients=1, awaits=1)["passed"]
    for key in 2 * list(range(20)):
        chunk = {"shard": shard_of(key), "count": 1, "part": key, "keys": struct.pack("<Q", key),
                 "data": struct.pack("<f", key)}
        servers[table["map"]["owners"][chunk["shard"]]].call(
            "table.push", run=table["run"], sender=5, sequence=1, mode=AWAIT_ROUND, chunks=[chunk])
    assert coordinator.call("group.wait", **which, sender=5, clients=1, joined=True, awaits=2,
                            pushes=struct.pack("<Q", 1), wait_ms=30000)["passed"]
    coordinator.call("tables.flush", **which)


with open(os.environ["FLEXPS_TOKEN_FILE"], "rb") as file:
    main(os.environ["FLEXPS_SERVER"], file.read())
