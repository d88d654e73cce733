"""A safetensors file as its header and its data, for files that the library would not write."""

import json
import struct

HEADER_LENGTH = struct.Struct("<Q")


def read_safetensors(path):
    """Returns the header and the data, from whose start `data_offsets` count."""
    with path.open("rb") as file:
        (length,) = HEADER_LENGTH.unpack(file.read(HEADER_LENGTH.size))
        header = json.loads(file.read(length))
        return header, bytearray(file.read())


def write_safetensors(path, header, data):
    text = json.dumps(header).encode()
    path.write_bytes(HEADER_LENGTH.pack(len(text)) + text + data)
