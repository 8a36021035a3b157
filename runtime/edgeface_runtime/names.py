"""People's names and badge ids: any printable text, with one key however it was typed."""

import unicodedata
from functools import lru_cache

from edgeface_runtime.errors import EdgefaceError

MAX_LENGTH = 200


def tidy(text: str, what: str = "name") -> str:
    """The form that is stored and shown: composed, with single spaces."""
    if not isinstance(text, str):
        raise EdgefaceError(f"a {what} is text, not {type(text).__name__}")
    try:  # Under LANG=C, arguments and file names carry their UTF-8 bytes as surrogates.
        text = text.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeError:
        raise EdgefaceError(f"the {what} {text!a} is not UTF-8 text") from None
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if not 0 < len(text) <= MAX_LENGTH or any(unicodedata.category(letter) == "Cc" for letter in text):
        raise EdgefaceError(f"a {what} is 1 to {MAX_LENGTH} printable characters")
    return text


@lru_cache(maxsize=256)
def key(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", tidy(name)).casefold())


def spreadsheet_text(text: str) -> str:
    """Keep a CSV cell from being run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
