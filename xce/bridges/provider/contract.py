"""The JSON that a provider's script reads and writes."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from xce.client.operations.providers import TEMPLATE_KEYS, parse_template
from xce.client.result_base import label_texts
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.providers import Supply, Template
from xce.model.session_checks import check_supply
from xce.model.text import quoted
from xce.model.toml_text import decode_text, nearest


class Kind(NamedTuple):
    template: Template
    written: dict[str, Any]  # It goes back to the script with each request for such a host.


def read_templates(output: bytes) -> dict[str, Kind]:
    listed = _fields(_parse(output), "the answer", ("templates",)).get("templates")
    if not isinstance(listed, list) or not 1 <= len(listed) <= limits.TEMPLATES:
        raise InvalidInput(
            f"`templates` must be a list of 1 to {limits.TEMPLATES}, as in "
            '{"templates": [{"name": "small", "cpus": 2}]}.'
        )
    kinds = []
    for number, entry in enumerate(listed, 1):
        written = _fields(entry, f"template {number}", (*TEMPLATE_KEYS, "data"))
        if missing := [key for key in ("name", "cpus") if written.get(key) is None]:
            raise InvalidInput(f"template {number} has no `{missing[0]}`. Add it.")
        try:
            template = parse_template({k: v for k, v in written.items() if k != "data"})
            check_supply(Supply((template,)))
        except InvalidInput as error:
            raise InvalidInput(f"template {number}: {error}") from None
        kinds.append(Kind(template, written))
    check_supply(Supply(tuple(each.template for each in kinds)))
    return {each.template.name: each for each in kinds}


def read_problem(output: bytes) -> str:
    """Of a start or a return. Empty if it went well."""
    answer = _parse(output, empty="{}")
    problem = _fields(answer, "the answer", ("problem",)).get("problem")
    if not isinstance(problem, str | None):
        raise InvalidInput('`problem` must be text, as in {"problem": "out of stock"}.')
    return (problem or "").strip()


def worker_options(host: str, template: Template) -> list[str]:
    """With these, `xce worker` joins as the host that was promised."""
    options = [f"--name={host}", f"--cpus={template.cpus}", f"--gpus={template.gpus}"]
    options += [f"--mem={template.memory_bytes}B"] * bool(template.memory_bytes)
    options += (f"--label={each}" for each in label_texts(template.labels))
    options += (f"--taint={each}" for each in label_texts(template.taints))
    return options + [f"--resource={each.name}={each.amount}" for each in template.resources]


def _parse(output: bytes, empty: str = "") -> object:
    text = decode_text(output)
    if not (text.strip() or empty):
        raise InvalidInput("it printed nothing. Have it print one JSON object.")
    try:
        return json.loads(
            text if text.strip() else empty, object_pairs_hook=_without_repeats, parse_float=_number
        )
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"its output is not JSON at line {error.lineno}, column {error.colno} ({error.msg}): "
            f"{quoted(text[error.pos :], 40)}. Print one JSON object, and all else on stderr."
        ) from None
    except InvalidInput:
        raise
    except (RecursionError, ValueError):
        raise InvalidInput("its JSON is nested too deeply, or has a huge number.") from None


def _number(text: str) -> float:
    """Some languages print every number with a point."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InvalidInput(f"the key {quoted(key)} is given twice. Keep one.")
        found[key] = value
    return found


def _fields(value: object, what: str, keys: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInput(f"{what} must be a JSON object. Its keys can be: {', '.join(keys)}.")
    fields = _without_repeats([(key.strip().lower(), each) for key, each in value.items()])
    for key in fields:
        if key not in keys:
            raise InvalidInput(
                f"{what} has the unknown key {quoted(key)}. Did you mean {nearest(key, keys)}?"
            )
    return fields
