"""The requirements and windows of `cluster.toml`, which are the slowest part of it to read."""

from typing import Any

from xce.model.config_keys import Keys, read_keys
from xce.model.config_values import REQUIREMENT, WINDOW
from xce.model.errors import InvalidInput
from xce.model.requirement_text import parse_requirement
from xce.model.site import Window
from xce.model.toml_text import Table
from xce.model.windows import parse_window

CHARACTERS = 32_768  # Of all the different ones together, since the primary parses on its loop.


class Expressions:
    def __init__(self, time_zone: str) -> None:
        self._time_zone = time_zone
        self._characters = 0
        self._requirements: set[str] = set()
        self._windows: dict[tuple[str, str], Window] = {}

    def read_keys(self, table: Table, keys: Keys) -> dict[str, Any]:
        """Read a table that may have requirements, windows and a zone of its own."""
        values = read_keys(table, keys)
        time_zone = values.pop("time_zone", self._time_zone)
        for name, text in values.items():
            if keys[name].kind is WINDOW:
                with table.blaming(name):
                    values[name] = self._window(text, time_zone) if text else None
            elif keys[name].kind is REQUIREMENT and text not in self._requirements:
                with table.blaming(name):
                    self._count(text)
                    parse_requirement(text)
                self._requirements.add(text)
        return values

    def _window(self, text: str, time_zone: str) -> Window:
        if (text, time_zone) not in self._windows:
            self._count(text)
            self._windows[text, time_zone] = parse_window(text, time_zone)
        return self._windows[text, time_zone]

    def _count(self, text: str) -> None:
        self._characters += len(text)
        if self._characters > CHARACTERS:
            raise InvalidInput(
                f"the file's different requirements and windows have more than {CHARACTERS} "
                "characters in all. Shorten some."
            )
