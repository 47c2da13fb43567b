"""What a job runs in: the files that are fetched for it, and its container."""

from xce.model.record import Record
from xce.model.values import Label


class Fetch(Record):
    url: str  # `file:`, `http:` or `https:`.
    checksum: str = ""  # `ALGORITHM:HEX`, such as `sha256:9f86...`.
    to: str = ""  # Within the job's directory. Empty means the URL's last part, or `.` to extract.
    extract: bool = False
    executable: bool = False
    cache: bool = False


class Volume(Record):
    source: bytes  # On the host.
    target: bytes  # In the container.
    writable: bool = False


class Container(Record):
    image: str
    launcher: str = ""  # Empty means the site's default.
    volumes: tuple[Volume, ...] = ()
    parameters: tuple[Label, ...] = ()  # For the runtime, of those that the site allows.
