"""The `[resources]` of `cluster.toml`, and the values that host rules give them."""

from functools import partial

from msgspec.structs import replace

from xce.model import limits
from xce.model.config_entries import site_name
from xce.model.config_keys import INSTANCE_KEYS, RESOURCE_KEYS, as_fields, named_tables, read_keys
from xce.model.config_values import plain_name, read_boolean, read_line, read_number
from xce.model.errors import InvalidInput
from xce.model.site import Instance, Resource, ResourceKind
from xce.model.toml_text import Table
from xce.model.values import Reading

RESOURCES = 200  # With the load indices, their readings must fit in one report of a worker.
INSTANCES = 1000  # Of one resource.


class Catalogue:
    """The site's resources. One without a `type` takes that of the first value given for it."""

    def __init__(self, table: Table) -> None:
        self._resources: dict[str, Resource] = {}
        self._kinds: dict[str, ResourceKind] = {}
        for name, each in named_tables(table, "resource", RESOURCES, site_name, "resources.vcs"):
            self._resources[name] = self._read(name, each)

    def resources(self) -> tuple[Resource, ...]:
        return tuple(
            replace(resource, kind=self._kinds.get(name, resource.kind))
            for name, resource in self._resources.items()
        )

    def host_value(self, name: str, value: object) -> Reading:
        if name not in self._resources and len(self._resources) == RESOURCES:
            raise InvalidInput(f"there are more than {RESOURCES} resources. Remove some.")
        if self._resources.setdefault(name, Resource(name)).instances:
            raise InvalidInput(
                "this resource is shared, so no host has a value of its own. "
                f"Give the value under [resources.{name}]."
            )
        return self._reading(name, value, -limits.AMOUNT)

    def _read(self, name: str, table: Table) -> Resource:
        values = read_keys(table, RESOURCE_KEYS)
        if "type" in values:
            self._kinds[name] = values["type"]
        has_script = bool(values.get("script"))
        if values.get("hosts") and not has_script:
            raise table.error(
                "hosts",
                "hosts says where the script runs, and there is no script. For a value that "
                f"some hosts share, write [resources.{name}.instances.NAME].",
            )
        instances: tuple[Instance, ...] = ()
        if "shared" in values:
            with table.blaming("shared"):
                instances = self._read_shared(name, values.pop("shared"), has_script)
        if "instances" in values:
            if instances:
                raise table.error("shared", "there are both shared and instances. Keep one.")
            instances = self._read_instances(name, table.table("instances"), has_script)
        return Resource(name, **as_fields(values | {"instances": instances}, RESOURCE_KEYS))

    def _read_shared(self, name: str, value: object, has_script: bool) -> tuple[Instance, ...]:
        if isinstance(value, str) and value.strip().lower() in ("true", "false"):
            value = read_boolean(value)
        if has_script:
            if not isinstance(value, bool):
                raise InvalidInput("the script gives the value. Write shared = true, or no script.")
            return (Instance(""),) if value else ()
        if isinstance(value, bool) and self._kinds.get(name) != ResourceKind.BOOLEAN:
            if not value:
                return ()
            raise InvalidInput(
                'say how much there is, as in shared = 10, or add a script or type = "boolean".'
            )
        return (Instance("", value=self._reading(name, value, 0)),)

    def _read_instances(self, name: str, table: Table, has_script: bool) -> tuple[Instance, ...]:
        instances = []
        read_name = partial(plain_name, what="instance")
        example = f"resources.{name}.instances.east"
        for instance, each in named_tables(table, "instance", INSTANCES, read_name, example):
            values = read_keys(each, INSTANCE_KEYS)
            with each.blaming("value"):
                if has_script and "value" in values:
                    raise InvalidInput("the script gives the value. Remove one of the two.")
                if not has_script:
                    if "value" not in values:
                        raise InvalidInput(
                            "it is missing. Give one, or give the resource a script."
                        )
                    values["value"] = self._reading(name, values["value"], 0)
            instances.append(Instance(instance, **as_fields(values, INSTANCE_KEYS)))
        return tuple(instances)

    def _reading(self, name: str, value: object, lowest: int) -> Reading:
        if not isinstance(value, str | int | float):
            raise InvalidInput("this must be a number, true, false or text in quotes.")
        kind = self._kinds.setdefault(name, _kind_of(value))
        try:
            if kind == ResourceKind.STRING:
                return Reading.of(name, read_line(value))
            if kind == ResourceKind.BOOLEAN:
                return Reading.of(name, read_boolean(value))
            number = read_number(value)
        except InvalidInput as error:
            raise InvalidInput(f"{name} is a {kind.name.lower()} resource, and {error}") from None
        if not lowest <= number <= limits.AMOUNT:
            raise InvalidInput(f"this is out of range. Use {lowest} to {limits.AMOUNT}.")
        return Reading.of(name, number)


def _kind_of(value: str | float) -> ResourceKind:
    if isinstance(value, bool):
        return ResourceKind.BOOLEAN
    try:
        read_number(value)  # Quotes around a number don't make it text, here as for any key.
    except InvalidInput:
        if isinstance(value, str):
            return ResourceKind.STRING
    return ResourceKind.NUMERIC
