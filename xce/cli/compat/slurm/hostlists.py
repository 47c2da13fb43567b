"""They live in `xce.model.hostlists`: import them from there."""

from xce.model.hostlists import compress, expand

__all__ = ["compress", "expand"]
