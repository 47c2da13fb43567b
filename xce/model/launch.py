"""What a job runs in: the files that are fetched for it, and its container."""

from xce.model.limits import MIB
from xce.model.record import Record
from xce.model.values import Label

CHECKSUM_DIGITS = {"sha256": 64, "sha512": 128, "sha1": 40, "md5": 32}
APPTAINER, PODMAN = "apptainer", "podman"
RUNTIMES = (APPTAINER, PODMAN)  # Each is a launcher too. The first is the default.
PLACEHOLDER = r"(?<!\$)\{([a-z_]+)\}"  # In a launcher's template. `${name}` is a shell's.


class Fetch(Record):
    url: str  # `file:`, `http:` or `https:`.
    checksum: str = ""  # `ALGORITHM:HEX`, such as `sha256:9f86...`.
    to: str = ""  # Within the job's directory. Empty means the URL's last part, or `.` to extract.
    extract: bool = False
    executable: bool = False
    cache: bool = False


class FetchLimits(Record):
    max_bytes: int = 10 * 1024 * MIB  # Of one file, and of all that an archive holds.
    timeout_ms: int = 30 * 60_000  # For each file.
    cache_bytes: int = 2 * 1024 * MIB  # On each worker, for all users together.


class Volume(Record):
    source: bytes  # On the host.
    target: bytes  # In the container.
    writable: bool = False


class Container(Record):
    image: str
    launcher: str = ""  # Empty means the site's default.
    volumes: tuple[Volume, ...] = ()
    parameters: tuple[Label, ...] = ()  # For the runtime, of those that the site allows.


class Launcher(Record):
    """How a site runs containers: by a runtime that XCE knows, or else by a command of its own."""

    name: str
    default: bool = False
    runtime: str = ""
    program: str = ""  # Empty means the runtime's name.
    options: tuple[str, ...] = ()
    command: tuple[str, ...] = ()  # This and the next three are words with placeholders.
    mount: tuple[str, ...] = ()
    mount_writable: tuple[str, ...] = ()
    clean_up: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()  # Those that jobs may give: `NAME` or `NAME=GLOB`.
    # The directories that jobs may mount from: read-only, and either way. With neither, any.
    volumes: tuple[str, ...] = ()
    writable_volumes: tuple[str, ...] = ()
