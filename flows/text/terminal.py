"""Text that is safe to print."""


def printable(line: str) -> str:
    """A file name must not be able to send commands to the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
