"""The records, the keys, the diff and the manual each cover all of the others."""

import re
import tomllib
from pathlib import Path

from msgspec.structs import asdict, replace

from xce.model import (
    config_entries,
    config_expressions,
    config_launchers,
    config_resources,
    config_tables,
    config_values,
    limits,
)
from xce.model.config import Settings
from xce.model.config_keys import SECTIONS, TABLES
from xce.model.config_text import DEFAULT_TEXT, differences, parse_settings
from xce.model.launch import FetchLimits, Launcher
from xce.model.record import Record
from xce.model.site import (
    CheckpointMethod,
    FairShare,
    HostRule,
    Instance,
    Limit,
    Queue,
    Resource,
    Window,
)
from xce.model.values import RESERVED_NAMES

PAGE = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
FULL = parse_settings(Path(__file__).with_name("full_cluster.toml").read_text())
DEFAULTS = {
    "workers": Settings().workers,
    "persist": Settings().persist,
    "each_user": Settings().each_user,
    "sessions": Settings().sessions,
    "queues.NAME": Queue("any"),
    "hosts.NAME": HostRule("any"),
    "resources.NAME": Resource("any"),
    "resources.NAME.instances.NAME": Instance("any"),
    "limits.NAME": Limit("any"),
    "fair_share": FairShare(),
    "checkpoint_methods.NAME": CheckpointMethod("any"),
    "fetch": FetchLimits(),
    "launchers.NAME": Launcher("any"),
}


def section(title):
    return re.search(rf"(?ms)^### {re.escape(title)}\n(.*?)^##", PAGE)[1]


def records(value):
    if isinstance(value, Record):
        yield value
        value = tuple(asdict(value).values())
    if isinstance(value, tuple):
        for item in value:
            yield from records(item)


def with_one_default(value):
    """Copies of `value`, each with one field of one record put back to its default."""
    if isinstance(value, tuple):
        for position, item in enumerate(value):
            for changed in with_one_default(item):
                yield (*value[:position], changed, *value[position + 1 :])
    elif isinstance(value, Record) and not isinstance(value, Window):
        for field, default in defaults_of(value).items():
            if getattr(value, field) != default:
                yield replace(value, **{field: default})
        for field, inner in asdict(value).items():
            for changed in with_one_default(inner):
                yield replace(value, **{field: changed})


def defaults_of(record):
    return dict(zip(record.__struct_fields__[::-1], record.__struct_defaults__[::-1], strict=False))


def test_a_file_can_set_every_field_of_every_record():
    fields, changed = set(), set()
    for record in records(FULL):
        for field, default in defaults_of(record).items():
            fields.add((type(record), field))
            if getattr(record, field) != default:
                changed.add((type(record), field))
    assert {kind for kind, _ in fields} >= {type(record) for record in DEFAULTS.values()}
    assert changed == fields


def test_a_change_of_any_field_is_a_difference():
    changes = list(with_one_default(FULL))
    assert len(changes) > 90
    for changed in changes:
        assert differences(FULL, changed)


def test_order_zones_and_empty_tables_are_differences():
    def between(old, new):
        return differences(parse_settings(old), parse_settings(new))

    assert between("[hosts.a]\n[hosts.'b*']", "[hosts.'b*']\n[hosts.a]") == [
        ("hosts", '["a", "b*"]', '["b*", "a"]')
    ]
    assert between("fair_share.weights = {a=1, b=2}", "fair_share.weights = {b=2, a=1}") == [
        ("fair_share.weights", "{ a = 1, b = 2 }", "{ b = 2, a = 1 }")
    ]
    instances = "[resources.r]\nscript = 'x'\ninstances = "
    assert between(instances + "{a={}, b={}}", instances + "{b={}, a={}}") == [
        ("resources.r.instances", '["a", "b"]', '["b", "a"]')
    ]
    window = "queues.a.run_window = '1:00-2:00'"
    assert between(window, f"time_zone = 'Asia/Tokyo'\n{window}") == [
        ("queues.a.time_zone", '"UTC"', '"Asia/Tokyo"')
    ]
    assert between("", "user_groups.a = []\n[resources.r]\n[checkpoint_methods.m]") == [
        ("user_groups.a", None, "[]"),
        ("resources.r.type", None, "numeric"),
        ("checkpoint_methods.m.signal", None, "USR1"),
    ]
    assert between("[queues.a]", 'queues.a.pre_exec = "a\\n\\u001b\\u202e"') == [
        ("queues.a.pre_exec", None, r'"a\n\u001b\u202e"')
    ]
    assert between("hosts.a.labels = {x=1, y=2}", "hosts.a.labels = {Y='2', x=1}") == []


def test_the_docs_give_every_key_with_its_default_and_range():
    headers = set(re.findall(r"(?m)^### \[([\w.]+)\]$", PAGE))
    assert headers == set(TABLES) == set(DEFAULTS)
    for header, keys in TABLES.items():
        rows = re.findall(r"(?m)^\| `(\w+)` \|(.*?)\|(.*?)\|", section(f"[{header}]"))
        assert [name for name, _, _ in rows] == list(keys)
        for name, default, values in rows:
            key = keys[name]
            if written := key.write(DEFAULTS[header]):
                assert default.strip() == f"`{written}`", name
            else:
                assert "`" not in default, name
            if key.lowest is not None:
                assert values.strip() == f"`{key.lowest}` to `{key.highest}`"


def test_the_docs_examples_are_valid_and_show_every_table():
    examples = re.findall(r"(?s)```toml\n(.*?)```", PAGE)
    for example in examples:
        assert parse_settings(example) != Settings()
    shown = {name for example in examples for name in tomllib.loads(example)}
    assert shown == {*Settings.__struct_fields__, "time_zone"}


def test_the_docs_give_the_reserved_names_and_the_limits():
    reserved = re.search(r"(?s)These are reserved: `(.*?)`", PAGE)[1]
    assert set(reserved.split()) == RESERVED_NAMES
    stated = re.findall(r"(?m)^\| [A-Z].* \| ([\d,]+) \|$", section("Limits of the file"))
    assert [int(number.replace(",", "")) for number in stated] == [
        limits.QUEUES,
        config_tables.GROUPS,
        limits.GROUP_DEPTH,
        config_tables.HOST_RULES,
        config_resources.RESOURCES,
        config_resources.INSTANCES,
        config_tables.LIMITS,
        config_entries.WEIGHTS,
        config_tables.METHODS,
        config_launchers.LAUNCHERS,
        config_values.ARGUMENTS,
        config_values.LIST_ENTRIES,
        config_values.POOLS,
        limits.LABELS,
        limits.HOST_NAME_CHARACTERS,
        limits.DESCRIPTION_CHARACTERS,
        limits.EXPRESSION_CHARACTERS,
        config_expressions.CHARACTERS,
        limits.HOOK_BYTES,
    ]


def test_the_default_text_shows_every_table_and_its_examples_are_valid():
    document = tomllib.loads(DEFAULT_TEXT)
    for name, keys in SECTIONS.items():
        assert list(document[name]) == list(keys)
    site = parse_settings(re.sub(r"(?m)^# (?=\[|\w+ = )", "", DEFAULT_TEXT))
    assert site.queues[1].run_window.time_zone == "Europe/Berlin"
    unchanged = [name for name, value in asdict(site).items() if value == getattr(Settings(), name)]
    assert unchanged == list(SECTIONS)
