"""The command lines that run a job in its container, and that remove the container afterwards."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xce.model.launch import APPTAINER, PLACEHOLDER, PODMAN, Container, Launcher, Volume
from xce.worker.keeper import command
from xce.worker.keeper.failure import NOT_FOUND, NOT_PREPARED, CannotStart, shown

Words = list[bytes]
Variables = dict[bytes, bytes]

# Apptainer fails on any other name, and on those that its shell keeps for itself.
_APPTAINER_CAN_SET = re.compile(rb"(?!(?:PATH|HOME|E?[UG]ID)\Z)[A-Za-z_][A-Za-z0-9_]*")
# A job that is submitted from a container would inherit that one's mounts.
_APPTAINER_MOUNTS = re.compile(rb"(?:APPTAINER|SINGULARITY)_(?:BIND|BINDPATH|MOUNT)")
# Podman would keep its own state there, beyond the job's end or on a host that lacks them.
_NOT_FOR_PODMAN = (b"TMPDIR", b"XDG_RUNTIME_DIR", b"DBUS_SESSION_BUS_ADDRESS", b"NOTIFY_SOCKET")
# With systemd as its manager, Podman would move itself out of the job's cgroup.
_PODMAN_GLOBALS = (b"--cgroup-manager=cgroupfs", b"--log-level=fatal")
_PODMAN_RUN = b"""
    run --rm --cgroups=disabled --init --sig-proxy=false --sdnotify=ignore --entrypoint=
    --network=host --uts=host --user=0:0 --group-add=keep-groups --security-opt=label=disable
    """.split()
# The options of Podman's that say where its containers are.
_PODMAN_PLACES = re.compile(r"--(?:root|runroot|tmpdir|storage-driver|storage-opt|runtime)=")


class Box(NamedTuple):
    """One attempt's container."""

    launcher: Launcher
    container: Container
    name: bytes  # No other container of this user has it.
    directory: bytes
    environment: Variables  # The job's.
    umask: int
    has_terminal: bool
    has_gpus: bool


def run_command(box: Box, arguments: Words, own: Iterable[Volume]) -> tuple[Words, Variables]:
    """With the owner's rights. `own` has the attempt's files, which every container gets."""
    for volume in box.container.volumes:
        try:
            os.stat(volume.source)
        except OSError as error:
            detail = f"can't use {shown(volume.source)} as a volume on the worker: {error.strerror}"
            raise CannotStart(NOT_PREPARED, detail) from error
    home = Volume(box.directory, box.directory, writable=True)
    by_target = {os.path.normpath(each.target): each for each in (home, *own)}
    by_target |= {os.path.normpath(each.target): each for each in box.container.volumes}
    # Outer ones first, or they would hide the others.
    volumes = [by_target[target] for target in sorted(by_target) if target.strip(b"/")]
    if box.launcher.runtime == APPTAINER:
        return _apptainer(box, volumes, arguments)
    if box.launcher.runtime == PODMAN:
        return _podman(box, volumes, arguments)
    mounts = [word for volume in volumes for word in _mount_of(box.launcher, volume)]
    lists = {b"{command}": arguments, b"{volumes}": mounts, b"{parameters}": _parameters(box)}
    return _of_the_site(box, box.launcher.command, lists), box.environment


def clean_up_command(box: Box) -> tuple[Words, Variables]:
    if box.launcher.runtime != PODMAN:
        return _of_the_site(box, box.launcher.clean_up, {}), box.environment
    program, environment = _podman_setting(box)
    places = [each.encode() for each in box.launcher.options if _PODMAN_PLACES.match(each)]
    removal = (b"rm", b"--force", b"--ignore", b"--volumes", b"--time=0", box.name)
    return [program, *_PODMAN_GLOBALS, *places, *removal], environment


def _apptainer(box: Box, volumes: list[Volume], arguments: Words) -> tuple[Words, Variables]:
    program, environment = _runtime_of(box)
    environment = {
        name: value for name, value in environment.items() if not _APPTAINER_MOUNTS.fullmatch(name)
    }
    # It passes the others on too, but lets the image's own values win over them.
    for name in filter(_APPTAINER_CAN_SET.fullmatch, list(environment)):
        if not name.startswith((b"APPTAINER", b"SINGULARITY")):
            environment.setdefault(b"APPTAINERENV_" + name, environment[name])
    words = [program, b"--silent", b"exec", b"--no-eval", b"--pwd", box.directory]
    words += [b"--nv"] if box.has_gpus else []
    return [*words, *_shared_tail(box, volumes, b"ro"), *arguments], environment


def _podman(box: Box, volumes: list[Volume], arguments: Words) -> tuple[Words, Variables]:
    program, environment = _podman_setting(box)
    words = [program, *_PODMAN_GLOBALS, *_PODMAN_RUN, b"--name=" + box.name]
    words += (b"--workdir=" + box.directory, b"--umask=%04o" % box.umask)
    if box.has_terminal:
        words += (b"--interactive", b"--tty", b"--log-driver=none", b"--detach-keys=")
    else:
        words.append(b"--log-driver=passthrough")
    words += [b"--device=nvidia.com/gpu=all"] if box.has_gpus else []
    for name, value in box.environment.items():
        if name in _NOT_FOR_PODMAN:
            words.append(b"--env=%b=%b" % (name, value))
        elif name != b"PATH" and not name.endswith(b"*"):
            words.append(b"--env=" + name)  # By name alone, since anyone can read a command line.
    if all(os.path.normpath(each.target) != b"/dev/shm" for each in volumes):
        volumes = [Volume(b"/dev/shm", b"/dev/shm", writable=True), *volumes]
    return [*words, *_shared_tail(box, volumes, b"ro=true"), *arguments], environment


def _podman_setting(box: Box) -> tuple[bytes, Variables]:
    program, environment = _runtime_of(box)
    return program, {
        name: value for name, value in environment.items() if name not in _NOT_FOR_PODMAN
    }


def _shared_tail(box: Box, volumes: list[Volume], read_only: bytes) -> Words:
    words = []
    for volume in volumes:
        fields = [b"type=bind", b"source=" + volume.source, b"destination=" + volume.target]
        fields += [] if volume.writable else [read_only]
        # Both read it as a line of CSV, so a comma in a path adds no option.
        words.append(
            b"--mount=" + b",".join(b'"%b"' % each.replace(b'"', b'""') for each in fields)
        )
    options = (each.encode() for each in box.launcher.options)
    return [*words, *options, *_parameters(box), b"--", box.container.image.encode()]


def _parameters(box: Box) -> Words:
    return [
        f"--{each.name}={each.value}".encode() if each.value else f"--{each.name}".encode()
        for each in box.container.parameters
    ]


def _runtime_of(box: Box) -> tuple[bytes, Variables]:
    """The image has a PATH of its own, so this one only leads the runtime to its helpers."""
    program = _found(box, (box.launcher.program or box.launcher.runtime).encode())
    home = os.path.dirname(os.path.realpath(os.path.join(box.directory, program)))
    path = b":".join((home, _search_path(box)))
    return program, box.environment | {b"PATH": path}


def _search_path(box: Box) -> bytes:
    return b":".join(filter(None, (command.DEFAULT_PATH, box.environment.get(b"PATH"))))


def _found(box: Box, name: bytes) -> bytes:
    try:
        program = command.find_program(name, _search_path(box), box.directory)
        os.stat(os.path.join(box.directory, program))
    except (CannotStart, OSError):
        raise CannotStart(
            NOT_FOUND,
            f"launcher {box.launcher.name} needs {shown(name)}, which this worker's host lacks: "
            "choose another launcher or host, or ask an admin to install it",
        ) from None
    return program


def _of_the_site(box: Box, template: tuple[str, ...], lists: Mapping[bytes, Words]) -> Words:
    values = {b"image": box.container.image.encode(), b"name": box.name}
    values[b"directory"] = box.directory
    program, *words = (
        word for each in template for word in lists.get(each.encode(), [_filled(each, values)])
    )
    return [_found(box, program), *words]


def _mount_of(launcher: Launcher, volume: Volume) -> Words:
    template = launcher.mount_writable if volume.writable else launcher.mount
    values = {b"source": volume.source, b"target": volume.target}
    return [_filled(word, values) for word in template]


def _filled(word: str, values: Mapping[bytes, bytes]) -> bytes:
    """In one pass, so that braces in a user's text stay text."""
    return re.sub(PLACEHOLDER.encode(), lambda found: values.get(found[1], found[0]), word.encode())
