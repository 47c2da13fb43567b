"""What a job's fetched files and its container must look like."""

from xce.model import limits
from xce.model.bounds import check_size
from xce.model.launch import Container, Fetch


def check_launch(fetch: tuple[Fetch, ...], container: Container | None) -> None:
    check_size("the job", len(fetch), limits.LABELS, "files to fetch", "pack them in an archive")
    if container:
        check_size("the image's name", len(container.image), limits.PATH_BYTES, "characters")
