"""One planted bug."""

from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    path: str
    text: str
    replacement: str
    tests: str  # The file to try first, from the top of `tests`.

    def planted_in(self, source):
        if (count := source.count(self.text)) != 1:
            raise LookupError(f"its text is in {self.path} {count} times, and must be there once")
        return source.replace(self.text, self.replacement)
