"""People's names and badge ids: any printable text, with one key however it was typed."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from edgeface_runtime.common.errors import EdgefaceError

MAX_LENGTH = 200
#: Unicode's default ignorable code points, which show as nothing, and the blank Braille pattern.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
#: Those of them that shape the letters beside them, in Persian, Indic scripts, Mongolian, CJK and emoji.
_SHAPING = re.compile("[\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0020-\U000e01ef]")


def visible(text: str) -> str:
    """Composed, with single spaces, and with nothing that cannot be seen."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def has_invisible(text: str) -> bool:
    return bool(_INVISIBLE.search(text))


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", visible(text)).casefold())


def tidy(text: str, what: str = "name") -> str:
    """The form that is stored and shown. It keeps the invisible characters that change how a name is drawn."""
    if not isinstance(text, str):
        raise EdgefaceError(f"a {what} is text, not {type(text).__name__}")
    try:  # Under LANG=C, arguments and file names carry their UTF-8 bytes as surrogates.
        text = text.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeError:
        raise EdgefaceError(f"the {what} {text!a} is not UTF-8 text") from None
    text = _INVISIBLE.sub(lambda found: found[0] if _SHAPING.match(found[0]) else "", text)
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if not visible(text) or len(text) > MAX_LENGTH or any(unicodedata.category(letter) == "Cc" for letter in text):
        raise EdgefaceError(f"a {what} is 1 to {MAX_LENGTH} printable characters")
    return text


@lru_cache(maxsize=256)
def key(name: str) -> str:
    """Equal for names that differ only in case, spacing, Unicode form or invisible characters."""
    return fold(tidy(name))


def salted(name: str, salt: bytes) -> bytes:
    """Recognises a name without holding it."""
    return hashlib.sha256(salt + key(name).encode()).digest()


def mark(name: str) -> tuple[bytes, bytes]:
    """A new salt, and the name's hash with it."""
    salt = os.urandom(16)
    return salt, salted(name, salt)


def badge_id(text: str) -> str:
    return visible(tidy(text, "badge id"))


def some(listed: Sequence[str], most: int = 10, hint: str = "") -> str:
    """For a message. `hint` follows the count of those who are left out."""
    rest = len(listed) - most
    return ", ".join(listed[:most]) + (f" and {rest} more{hint}" if rest > 0 else "")


def spreadsheet_text(text: str) -> str:
    """Keep a CSV cell from being run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
