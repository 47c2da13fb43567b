"""Finding where this process may make cgroups: only ever beneath its own."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

CONTROLLERS = ("memory", "cpu", "pids")
# Under v2, a cgroup that hands out controllers can hold no process, so ours move into this one.
DAEMONS = "xce-daemons"


class Hierarchy(NamedTuple):
    directory: str  # It holds one cgroup for each job.
    version: int
    controllers: tuple[str, ...]


def are_turned_off() -> bool:
    return os.environ.get("XCE_CGROUPS", "").lower() in ("off", "no", "false", "0")


def open_hierarchies(name: str, own_pids: set[int], proc: str = "/proc/self") -> list[Hierarchy]:
    """Make a cgroup of that name in each hierarchy that allows it, and has a controller for us."""
    found = []
    for own, version, controllers in _with_controllers(proc):
        with suppress(OSError):
            found.append(_open(own, name, version, controllers, own_pids))
    return found


def within_reach(proc: str = "/proc/self") -> list[Hierarchy]:
    """Our own cgroups that `open_hierarchies` could divide. It changes nothing."""
    found = []
    for each in _with_controllers(proc):
        with suppress(OSError):
            is_free = not _must_move_aside(*each) or _pids_in(each.directory) <= {os.getpid()}
            if is_free and os.access(each.directory, os.W_OK):
                found.append(each)
    return found


def in_kernel(proc: str = "/proc/self") -> set[str]:
    """The controllers that a manager could delegate, whether or not our cgroup has them."""
    found = set()
    for place, version, mounted in _own_cgroups(proc):
        found.update(mounted)
        directory = place
        with suppress(OSError):  # Until the top of the mount is passed.
            while version == 2 and directory != "/":
                found.update(read(f"{directory}/cgroup.controllers").split())
                directory = os.path.dirname(directory)
    return found


def describe(hierarchies: list[Hierarchy]) -> str:
    controllers = [each for hierarchy in hierarchies for each in hierarchy.controllers]
    if not controllers:
        return "polling"
    text = f"cgroup v{min(each.version for each in hierarchies)}"
    return text if len(controllers) == len(CONTROLLERS) else f"{text} ({', '.join(controllers)})"


def read(path: str) -> str:
    with open(path, errors="surrogateescape") as file:
        return file.read()


def write(path: str, value: object) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    finally:
        os.close(descriptor)


def _open(
    own: str, name: str, version: int, controllers: tuple[str, ...], own_pids: set[int]
) -> Hierarchy:
    wanted = " ".join(f"+{each}" for each in controllers)
    if _must_move_aside(own, version, controllers):
        _move_aside(own, own_pids)
        write(f"{own}/cgroup.subtree_control", wanted)
    with suppress(FileExistsError):
        os.mkdir(f"{own}/{name}", 0o755)
    os.chmod(f"{own}/{name}", 0o755)  # Runtimes size themselves by reading their limits.
    if version == 2:
        write(f"{own}/{name}/cgroup.subtree_control", wanted)
    return Hierarchy(f"{own}/{name}", version, controllers)


def _with_controllers(proc: str) -> list[Hierarchy]:
    found = []
    for place, version, mounted in _own_cgroups(proc):
        own = place.removesuffix(f"/{DAEMONS}")
        with suppress(OSError):
            offered = read(f"{own}/cgroup.controllers").split() if version == 2 else mounted
            if controllers := tuple(each for each in CONTROLLERS if each in offered):
                found.append(Hierarchy(own, version, controllers))
    return found


def _must_move_aside(own: str, version: int, controllers: tuple[str, ...]) -> bool:
    if version == 1:
        return False
    return not set(controllers) <= set(read(f"{own}/cgroup.subtree_control").split())


def _pids_in(directory: str) -> set[int]:
    return set(map(int, read(f"{directory}/cgroup.procs").split()))


def _move_aside(own: str, own_pids: set[int]) -> None:
    pids = _pids_in(own)
    if not pids <= own_pids:
        raise PermissionError("the cgroup has other processes, so it is not ours to divide")
    os.makedirs(f"{own}/{DAEMONS}", exist_ok=True)
    for pid in pids:
        with suppress(ProcessLookupError):
            write(f"{own}/{DAEMONS}/cgroup.procs", pid)


def _own_cgroups(proc: str) -> list[tuple[str, int, list[str]]]:
    """Each with its version and, under v1, its controllers."""
    try:
        memberships = [line.split(":", 2) for line in read(f"{proc}/cgroup").splitlines()]
        mounts = [line.split(" - ") for line in read(f"{proc}/mountinfo").splitlines()]
    except OSError:
        return []
    found = []
    for _, names, path in memberships:
        controllers = names.split(",") if names else []
        for front, back in mounts:
            root, place = (_unescaped(each).rstrip("/") for each in front.split()[3:5])
            kind, options = back.split()[0], back.split()[-1].split(",")
            is_it = kind == "cgroup" and controllers[0] in options if names else kind == "cgroup2"
            # A container sees only its own part of the hierarchy.
            if is_it and f"{path}/".startswith(f"{root}/") and "/../" not in f"{path}/":
                own = (place + path.removeprefix(root)).rstrip("/")
                found.append((own, 1 if names else 2, controllers))
                break
    return found


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)
