"""Which launcher runs a job's container, and whether the site allows what the job asks of it."""

import posixpath
from fnmatch import fnmatchcase

from xce.model.config import Settings
from xce.model.errors import InvalidInput
from xce.model.launch import RUNTIMES, Container, Launcher, Volume
from xce.model.text import printable, quoted
from xce.model.values import Label

_SHOWN = 20


def checked_launcher(settings: Settings, container: Container) -> Launcher:
    """Raises `InvalidInput`."""
    launchers = {name: Launcher(name, runtime=name) for name in RUNTIMES}
    launchers |= {each.name: each for each in settings.launchers}
    default = next((each.name for each in settings.launchers if each.default), RUNTIMES[0])
    launcher = launchers.get(container.launcher or default)
    if launcher is None:
        raise InvalidInput(
            f"there is no launcher {quoted(container.launcher)}: use one of {_listed(*launchers)}"
        )
    needs_image = launcher.runtime or any("{image}" in word for word in launcher.command)
    if needs_image and not container.image:
        raise InvalidInput(f"launcher {launcher.name} needs an image: give --image")
    for parameter in container.parameters:
        _check_parameter(launcher, parameter)
    for volume in container.volumes:
        _check_volume(launcher, volume)
    return launcher


def launcher_at_start(settings: Settings, container: Container | None) -> Launcher | None:
    """None also if `cluster.toml` has stopped allowing it since the submit. The worker says so."""
    try:
        return checked_launcher(settings, container) if container else None
    except InvalidInput:
        return None


def _check_parameter(launcher: Launcher, parameter: Label) -> None:
    for name, has_pattern, pattern in (each.partition("=") for each in launcher.parameters):
        if name == parameter.name and (not has_pattern or fnmatchcase(parameter.value, pattern)):
            return
    asked = f"{parameter.name}={parameter.value}" if parameter.value else parameter.name
    raise InvalidInput(
        f"launcher {launcher.name} does not allow the parameter {quoted(asked)} (it allows "
        f"{_listed(*launcher.parameters)}): drop it, or ask an admin"
    )


def _check_volume(launcher: Launcher, volume: Volume) -> None:
    allowed = launcher.writable_volumes + (() if volume.writable else launcher.volumes)
    if not (launcher.runtime or "{volumes}" in launcher.command):
        allowed = ()
    elif not (launcher.volumes or launcher.writable_volumes):
        return
    source = b"/" + posixpath.normpath(volume.source).strip(b"/") + b"/"
    if not any(source.startswith(each.rstrip("/").encode() + b"/") for each in allowed):
        kind = "writable" if volume.writable else "read-only"
        raise InvalidInput(
            f"launcher {launcher.name} does not allow {quoted(volume.source)} as a {kind} volume "
            f"(it allows {_listed(*dict.fromkeys(allowed))}): drop it, or ask an admin"
        )


def _listed(*names: str) -> str:
    return printable(", ".join(names[:_SHOWN])) or "none"
