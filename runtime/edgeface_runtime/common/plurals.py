"""Numbers of things, in words for people."""


def counted(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or f'{thing}s'}"


def headcount(number: int) -> str:
    return counted(number, "person", "people")
