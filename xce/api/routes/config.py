"""`cluster.toml`, which is sent as it is."""

import hashlib
import io

from litestar import get, post, put
from msgspec import Struct

from xce.api.exchange import Call
from xce.api.schema import RAW_BODY
from xce.client.cluster_results import AppliedConfig, ClusterConfig
from xce.model.config import Settings
from xce.model.config_text import differences, parse_settings, values_by_key
from xce.model.errors import InvalidInput
from xce.model.toml_text import parse_toml
from xce.net.settings import check_kind_of_file
from xce.net.text_files import blaming_file, read_stream

_TAKES_TOML = {RAW_BODY: "text/plain"}


class CheckedConfig(Struct):
    valid: bool
    checksum: str
    settings: dict[str, str]


class ConfigChange(Struct):
    key: str
    old: str | None
    new: str | None


class ConfigChanges(Struct):
    version: int
    same_text: bool
    changes: tuple[ConfigChange, ...]


@get("/config")
async def show_config(request: Call) -> ClusterConfig:
    """The text in force."""
    return await request.cluster.config()


@put("/config", opt=_TAKES_TOML)
async def apply_config(request: Call) -> AppliedConfig:
    """Put a text in force. Keys that it leaves out go back to their defaults."""
    text, _ = await _read(request)
    return await request.cluster.apply_config(text)


@post("/config/check", status_code=200, opt=_TAKES_TOML)
async def check_config(request: Call) -> CheckedConfig:
    """Check a text, and spell out its settings."""
    text, settings = await _read(request)
    return CheckedConfig(True, hashlib.sha256(text.encode()).hexdigest(), values_by_key(settings))


@post("/config/diff", status_code=200, opt=_TAKES_TOML)
async def compare_config(request: Call) -> ConfigChanges:
    """The settings that applying a text would change."""
    text, settings = await _read(request)
    current = await request.cluster.config()
    changes = differences(parse_settings(current.text), settings)
    return ConfigChanges(
        current.version, text == current.text, tuple(ConfigChange(*each) for each in changes)
    )


async def _read(request: Call) -> tuple[str, Settings]:
    await request.cluster.whoami()  # A token that has been revoked gets no work done here.
    with blaming_file("The body"):
        if not (text := read_stream(io.BytesIO(await request.body()))):
            # It may have been forgotten, and this would reset every key.
            raise InvalidInput("it is empty. To go back to the defaults, send only a comment.")
        check_kind_of_file(parse_toml(text), "cluster.toml")
        return text, parse_settings(text)


ROUTES = (show_config, apply_config, check_config, compare_config)
