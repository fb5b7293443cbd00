"""Headers that mislead a decoder, or that name a coding which no decoder has."""

import io
import re
import struct
from typing import BinaryIO

# A few stray bytes after the last chunk are common, and they are not sound.
_LEAST_UNDECLARED_BYTES = 4096
# Some writers leave out the byte that pads a chunk of odd size, so a name may lack a letter here.
_CHUNK_HEADER = re.compile(rb"(?s)[\w ]{3,4}(?P<size>....)")
_LONGEST_OGG_PAGE = 65_307


def understates_length(file: BinaryIO) -> bool:
    """Whether a WAV file holds samples past the end that its header gives.

    A recorder that crashes, or that writes to a pipe, leaves the size at zero or out of date.
    """
    file.seek(0)
    if not re.match(rb"(?s)RIFF....WAVE", file.read(12)):
        return False
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        file.seek(size + size % 2, io.SEEK_CUR)
        if name == b"data":
            return _starts_with_samples(file, declared=size)
    return False


def is_chained_ogg(file: BinaryIO) -> bool:
    """Whether an Ogg file ends in another stream than it starts with, as joined files do."""
    file.seek(0)
    first_page = file.read(18)
    if not first_page.startswith(b"OggS"):
        return False
    size = file.seek(0, io.SEEK_END)
    file.seek(max(size - _LONGEST_OGG_PAGE, 0))
    last_page = file.read().rpartition(b"OggS\0")[2]
    # A page's serial number lies in its bytes 14 to 17, and the marker above is 5 bytes long.
    return len(last_page) >= 13 and last_page[9:13] != first_page[14:18]


def is_shortened_mu_law(file: BinaryIO) -> bool:
    """Whether this is a NIST SPHERE file of μ-law samples that Shorten has compressed."""
    file.seek(0)
    header = file.read(1024)
    return header.startswith(b"NIST_1A") and b"law,embedded-shorten" in header


def _starts_with_samples(file: BinaryIO, declared: int) -> bool:
    """Whether the rest of the file is sound, rather than further chunks, tags or padding."""
    position = file.tell()
    remaining = file.seek(0, io.SEEK_END) - position
    if remaining <= 0:
        return False
    file.seek(position)
    rest = file.read(_LEAST_UNDECLARED_BYTES)
    if rest.startswith((b"ID3", b"TAG", b"APETAGEX")):
        return False
    chunk = _CHUNK_HEADER.match(rest)
    if chunk and int.from_bytes(chunk["size"], "little") <= remaining:
        return False
    return declared == 0 or (remaining >= _LEAST_UNDECLARED_BYTES and any(rest))
