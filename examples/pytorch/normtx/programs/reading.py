"""From files to one text, as the C programs read them."""

import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from .command import WrongCall, notice

LONGEST = 2_000_000_000  # bytes in a file
SPACES = " \t\xa0"  # dropped from the end of a line
MARK = "\ufeff"  # the byte-order mark, which joining files leaves at the start of a line
NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # NUL, and a byte that is not UTF-8


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


def decoded(path: str) -> str:
    """UTF-8, or UTF-16 with a byte-order mark. The mark is dropped, and CRLF reads as LF."""
    if path != "-" and Path(path).stat().st_size > LONGEST:
        raise ValueError(f"{path}: the text is over 2 GB")
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    if data[:4] in (b"\xff\xfe\0\0", b"\0\0\xfe\xff"):
        raise ValueError(f"{name_of(path)}: the text is UTF-32; save it as UTF-8")
    try:
        is_utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")
        text = data.decode("utf-16") if is_utf16 else data.decode("utf-8-sig", "surrogateescape")
    except UnicodeError:
        raise ValueError(f"{name_of(path)}: the UTF-16 is damaged") from None
    return text.replace("\r\n", "\n")


def mend_cut(before: str, after: str) -> tuple[str, str]:
    """`split -b` cuts anywhere: within a CRLF, or between the bytes of one character."""
    if before.endswith("\r") and after.startswith("\n"):
        return before[:-1], after
    around = before[-3:] + after[:3]
    mended = around.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    return (before, after) if mended == around else (before[:-3], mended + after[3:])


def check_is_text(text: str, path: str, known: Collection[int], force: bool) -> None:
    """Latin-1 has up to a sixth of stray bytes, and compressed data about half."""
    odd = [character for character in NOT_TEXT.findall(text) if ord(character) not in known]
    nuls = odd.count("\0")
    strays = len(odd) - nuls
    if (nuls or strays > max(16, 0.3 * len(text))) and not force:
        raise ValueError(
            f"{name_of(path)} is not text: it has {nuls} NUL bytes and {strays} that are not valid "
            "UTF-8. It may be compressed, a document, UTF-16 without a byte-order mark, or in an "
            "old encoding. Unpack it or save it as UTF-8, or insist with --force_text 1"
        )
    if strays:
        notice(f"{name_of(path)} has {strays} bytes that are not valid UTF-8; each is a token")


def lines_of(text: str) -> list[str]:
    """The lines that are not blank. Any of LF, CRLF and CR ends one."""
    lines = text.replace(MARK, "").replace("\r", "\n").split("\n")
    return [trimmed for line in lines if (trimmed := line.rstrip(SPACES))]


def as_list(lines: Sequence[str]) -> str:
    """A newline ends each line, and starts the next."""
    return "\n".join(["", *lines, ""])


def read_texts(paths: Sequence[str], lines: bool, known: Collection[int], force: bool) -> str:
    """The files as if joined. What a model was trained on, `known`, is text to that model."""
    if paths.count("-") > 1:
        raise WrongCall("standard input, '-', can be read only once")
    pieces = [decoded(path) for path in paths]
    if not lines:
        for i in range(1, len(pieces)):
            pieces[i - 1], pieces[i] = mend_cut(pieces[i - 1], pieces[i])
    for piece, path in zip(pieces, paths, strict=True):
        check_is_text(piece, path, set(known), force)
    return as_list(lines_of("\n".join(pieces))) if lines else "".join(pieces)
