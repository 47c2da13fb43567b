"""`xce config`: checking, comparing, applying, showing and importing `cluster.toml`."""

import hashlib
import os
import sys
from typing import TYPE_CHECKING

import click

from xce.cli.options import connection_options, file_argument, json_option, open_client, with_client
from xce.cli.render import change_line, print_json, print_notice
from xce.model.config import Settings
from xce.model.config_text import differences, parse_settings, values_by_key
from xce.model.errors import InvalidInput
from xce.model.text import counted, printable
from xce.model.toml_text import parse_toml
from xce.net.settings import check_kind_of_file
from xce.net.text_files import blaming_file, read_stream, read_text, replace_file

if TYPE_CHECKING:
    from xce.client.blocking import Client


@click.group()
@connection_options
def config() -> None:
    """Check, compare, apply, show or import cluster.toml.

    FILE may be - for standard input.
    """


@config.command()
@file_argument
@json_option
@connection_options  # Unused, but scripts pass them to every command alike.
def check(file: str, as_json: bool) -> None:
    """Check a file. It needs no cluster."""
    text, settings = _load(file)
    if as_json:
        checksum = hashlib.sha256(text.encode()).hexdigest()
        print_json({"valid": True, "checksum": checksum, "settings": values_by_key(settings)})
    else:
        changed = counted(len(differences(Settings(), settings)), "difference")
        print_notice(f"{_title(file)} is valid, with {changed} from the defaults.")


@config.command()
@file_argument
@click.option("--exit-code", is_flag=True, help="Exit 1 if any setting differs.")
@json_option
@connection_options
def diff(file: str, exit_code: bool, as_json: bool) -> None:
    """List the settings that applying a file would change."""
    text, settings = _load(file)
    with open_client() as client:
        current = client.config()
    with blaming_file("the cluster's configuration"):
        changes = differences(parse_settings(current.text), settings)
    if as_json:
        print_json(
            {
                "version": current.version,
                "same_text": text == current.text,
                "changes": [change._asdict() for change in changes],
            }
        )
    elif changes:
        click.echo("\n".join(change_line(each.key, each.old, each.new) for each in changes))
    else:
        detail = "" if text == current.text else " Only the text does, such as its comments."
        print_notice(f"No setting differs from version {current.version}.{detail}")
    click.get_current_context().exit(1 if exit_code and changes else 0)


@config.command()
@file_argument
@json_option
@connection_options
def apply(file: str, as_json: bool) -> None:
    """Put a file in force. Keys that it leaves out go back to their defaults."""
    text, _ = _load(file)
    with open_client() as client:
        applied = client.apply_config(text)
    if as_json:
        print_json(applied.to_json())
    else:
        outcome = "is now in force" if applied.changed else "was already in force"
        click.echo(f"Version {applied.version} {outcome} (SHA-256 {applied.checksum}).")


@config.command()
@json_option
@with_client
def show(client: "Client", as_json: bool) -> None:
    """Print the text in force, ready to edit and apply again."""
    current = client.config()
    if as_json:
        print_json(current.to_json())
        return
    print_notice(f"# Version {current.version} (SHA-256 {current.checksum})")
    text = current.text
    if sys.stdout.isatty():
        text = "".join(f"{printable(line.expandtabs())}\n" for line in text.splitlines())
    sys.stdout.buffer.write(text.encode())


@config.command("import")
@click.argument("path", type=click.Path(readable=False))
@click.option("--output", "-o", metavar="FILE", help="Write to FILE, in place of standard output.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
@connection_options
def import_(path: str, output: str | None, force: bool, as_json: bool) -> None:
    """Turn LSF's configuration folder or a slurm.conf into cluster.toml.

    It lists each setting that it could not carry over, and needs no cluster.
    """
    from pathlib import Path

    from xce.cli.importing.site import import_site

    output = None if output == "-" else output
    imported = import_site(Path(path))
    if output is not None:
        with blaming_file(output):
            _save(output, imported.text, force)
    if as_json:
        notes = [note._asdict() for note in imported.notes]
        print_json(imported._asdict() | {"notes": notes, "output": output})
        return
    if output is None:
        sys.stdout.buffer.write(imported.text.encode())
        sys.stdout.flush()
    lines = [line for note in imported.notes for line in note.lines()]
    files, noted = counted(len(imported.files), "file"), counted(len(imported.notes), "note")
    print_notice("\n".join([*lines, f"Imported {files} of {imported.system}, with {noted}."]))


def _save(file: str, text: str, force: bool) -> None:
    try:
        if not force:
            with open(file, "xb") as new:
                new.write(text.encode())
        elif os.path.exists(file) and not os.path.isfile(file):
            raise InvalidInput("this is not a regular file. Name one, or leave out --output.")
        else:
            replace_file(os.path.realpath(file), text.encode())
    except FileExistsError:
        raise InvalidInput("it exists. Name another file, or replace it with --force.") from None
    except OSError as error:
        raise InvalidInput(f"it can't be written ({error.strerror}). Name another file.") from None


def _title(file: str) -> str:
    return "standard input" if file == "-" else file


def _load(file: str) -> tuple[str, Settings]:
    """Check here first, so that errors name the file and a role file's secrets are never sent."""
    with blaming_file(_title(file)):
        if file != "-":
            text = read_text(file)
        elif not (text := read_stream(sys.stdin.buffer) if sys.stdin else ""):
            # An earlier command of the pipe may have failed, and this would reset every key.
            raise InvalidInput("it is empty. To go back to the defaults, apply an empty file.")
        check_kind_of_file(parse_toml(text), "cluster.toml")
        return text, parse_settings(text)
