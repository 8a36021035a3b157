"""Keeping stream passwords out of messages and logs."""

import re

#: An address reaches to the last "@" of the text, since a password may hold spaces.
_ADDRESS = re.compile(r"(\w+:/+)((?:.*@)?\S*)")
_HOST = re.compile(r"(?:\[[0-9a-fA-F:.]+\]|[\w.-]*)(?::[0-9]+(?![^:;,)'\"]))?")
#: What is left of a password in an address that was typed without its scheme.
_USER_AND_PASSWORD = re.compile(r"(?<![^\s/'\"])[^\s:/@'\"]+:[^\s/]\S*@")
_PARAMETERS = re.compile(r"(?i)(\?(?=\w+=)|(?:pas\w*|pwd?|token|secret|auth)=)\S*")


def host_of(address: str) -> str:
    """An address cut down to its scheme and host. Cameras take passwords before the host, in the path and after it."""
    scheme, slashes, rest = re.split(r"(:/+)", address, maxsplit=1)
    authority = re.split(r"[/?]|#(?![^/?]*@)", rest, maxsplit=1)[0]
    if "@" not in rest[len(authority) :]:
        shown = authority.rpartition("@")[2]
    elif "@" not in authority:  # What follows a colon is a port, or else the start of a password.
        shown = authority.partition(":")[0]
    else:  # Either "@" may be the one before the host.
        return f"{scheme}{slashes}..."
    host = _HOST.match(shown)
    return f"{scheme}{slashes}{host[0] if host else ''}"


def _cut(match: re.Match[str]) -> str:
    """Punctuation at the end belongs to the sentence."""
    address = match[0].rstrip(":;,)'\"")
    return host_of(address) + match[0][len(address) :]


def redact(text: str) -> str:
    """A message with every address in it cut down to its host."""
    text = _USER_AND_PASSWORD.sub("...@", text)
    text = _ADDRESS.sub(_cut, text)
    return _PARAMETERS.sub(r"\1...", text)


def label(source: str) -> str:
    """What to call a source in messages. Unlike `redact`, this knows where the address ends."""
    return host_of(source) if re.match(r"\w+:/", source) else redact(source)
