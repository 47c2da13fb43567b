import tomllib
from pathlib import Path

from xce.cli.importing.site import import_site
from xce.model.config_text import parse_settings

SAMPLES = Path(__file__).parent / "samples"


class Site:
    def __init__(self, path):
        self.imported = import_site(path)
        self.settings = parse_settings(self.imported.text)
        self.toml = tomllib.loads(self.imported.text)
        self.notes = self.imported.notes

    def noted(self, kind):
        return {note.setting for note in self.notes if note.kind == kind}

    def said(self, setting):
        return " ".join(f"{n.why} {n.instead}" for n in self.notes if n.setting == setting)


def site_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Site(folder)


def queue(name, *lines):
    return "\n".join(["Begin Queue", f"QUEUE_NAME = {name}", *lines, "End Queue", ""])
