"""Names that hold slashes, as `ana/prod/web` does. In a path, each slash is written `%2F`."""

import re
from typing import Annotated

from litestar.params import PathParameter
from litestar.types import Scope

FullName = Annotated[
    str, PathParameter(description="NAME, ENVIRONMENT/NAME or OWNER/ENVIRONMENT/NAME.")
]

_NAMED = re.compile(rb"/v1/(?:services|cron|quotas|roles)/")


def route_undecoded(scope: Scope) -> None:
    """Litestar routes on the decoded path, where a name's slashes would pass for the path's own.

    So these routes are given their names as they were sent, and `unquote` them.
    """
    if _NAMED.match(scope["raw_path"]):
        scope["path"] = scope["raw_path"].decode("latin-1")
