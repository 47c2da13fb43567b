"""The `[launchers.NAME]` tables of `cluster.toml`."""

import re
from functools import partial

from msgspec.structs import replace

from xce.model.config_keys import LAUNCHER_KEYS, as_fields, named_tables, read_keys
from xce.model.config_values import plain_name
from xce.model.launch import PLACEHOLDER, RUNTIMES, Launcher
from xce.model.toml_text import Table

LAUNCHERS = 64

_VOLUME_KEYS = ("volumes", "writable_volumes")
_LISTS = ("command", "volumes", "parameters")  # Each stands for any number of words.
# By key: the placeholders that it may have.
_TEMPLATES = {
    "command": (*_LISTS, "image", "name", "directory"),
    "mount": ("source", "target"),
    "mount_writable": ("source", "target"),
    "clean_up": ("image", "name", "directory"),
}


def read_launchers(table: Table) -> tuple[Launcher, ...]:
    read_name = partial(plain_name, what="launcher")
    tables = named_tables(table, "launcher", LAUNCHERS, read_name, "launchers.podman")
    launchers = tuple(_launcher(name, each, table) for name, each in tables)
    marked = [each.name for each in launchers if each.default]
    if len(marked) > 1:
        raise table.error(
            marked[1],
            f"launchers '{marked[0]}' and '{marked[1]}' are both the default. "
            "Keep `default = true` in one of them.",
        )
    return launchers


def _launcher(name: str, table: Table, parent: Table) -> Launcher:
    values = read_keys(table, LAUNCHER_KEYS)
    launcher = Launcher(name, **as_fields(values, LAUNCHER_KEYS))
    for key in () if launcher.volumes or launcher.writable_volumes else _VOLUME_KEYS:
        if key in values:
            raise table.error(
                key, 'with no directory listed, any is allowed. To allow none, list "/dev/null".'
            )
    if name in RUNTIMES and not (launcher.runtime or launcher.command):
        launcher = replace(launcher, runtime=name)
    if not (launcher.runtime or launcher.command):
        raise parent.error(
            name, f"launcher '{name}' runs nothing. Give it a `runtime`, or a `command`."
        )
    for key in _TEMPLATES if launcher.runtime else ("program", "options"):
        if values.get(key):
            kind = "a `command`" if launcher.runtime else "a `runtime`"
            raise table.error(key, f"{key} is only for a launcher with {kind}. Remove it.")
    for key, known in _TEMPLATES.items():
        for word in values.get(key, ()):
            if problem := _problem_of(word, known):
                raise table.error(key, problem)
    if launcher.command and "{command}" not in launcher.command[1:]:
        raise table.error("command", 'this never runs the job. Add the word "{command}" to it.')
    for key in ("mount", "mount_writable") if "{volumes}" in launcher.command else ():
        if key not in values:
            raise table.error("command", f"{{volumes}} needs the key {key}. Add it.")
    if launcher.command and launcher.parameters and "{parameters}" not in launcher.command:
        raise table.error("parameters", 'these would be lost. Add "{parameters}" to the command.')
    return launcher


def _problem_of(word: str, known: tuple[str, ...]) -> str:
    for name in re.findall(PLACEHOLDER, word):
        if name not in known:
            return f"{{{name}}} means nothing here. Use any of {', '.join(known)}."
        if name in _LISTS and word != f"{{{name}}}":
            return f"{{{name}}} stands for several words. Make it an entry of its own."
    return ""
