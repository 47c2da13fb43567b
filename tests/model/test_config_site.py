"""The tables of `cluster.toml` that describe a site."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xce.model import config_entries, config_resources, config_tables, config_values, limits
from xce.model.config_text import parse_settings, values_by_key
from xce.model.errors import InvalidInput
from xce.model.groups import Groups
from xce.model.site import (
    Cap,
    CheckpointMethod,
    FairShare,
    Group,
    HostRule,
    Instance,
    Limit,
    Period,
    Queue,
    Resource,
    ResourceKind,
    Threshold,
    Weight,
    WhenPreempted,
)
from xce.model.values import Label, Reading
from xce.model.windows import parse_window

FULL = Path(__file__).with_name("full_cluster.toml").read_text()


def refusal(text):
    with pytest.raises(InvalidInput) as caught:
        parse_settings(text)
    return str(caught.value)


def test_every_table_is_read():
    site = parse_settings(FULL)
    assert (site.workers.launch_failure_count, site.persist.history_retain_ms) == (0, 604_800_000)
    assert site.user_groups == (
        Group("design", ("Alice", "verify", "!bob")),
        Group("verify", ("carol", "dave", "!erin")),
    )
    assert site.host_groups == (Group("big", ("node*", "!node7")),)
    assert site.queues[1] == Queue(
        "night",
        priority=40,
        default=True,
        description="Long jobs",
        open=False,
        active=False,
        users=("design",),
        hosts=("big",),
        pools=("batch", "gpu"),
        require="select[bigmem] rusage[vcs=1]",
        accept_interval_ms=2000,
        schedule_delay_ms=3000,
        default_time_ms=3_600_000,
        max_time_ms=43_200_000,
        max_priority=10,
        pre_exec="test -d /scratch\nmkdir -p /scratch/jobs\n",
        post_exec="sync",
        requeue_exit_codes=(30, 31),
        requeue_elsewhere_exit_codes=(20,),
        thresholds=(Threshold("mem", 1024, 10), Threshold("r1m", 0.7, 2)),
        run_window=parse_window("20:00-8:00", "Europe/Berlin"),
        dispatch_window=parse_window("20:00-6:00", "Europe/Berlin"),
        preempts=("normal",),
        when_preempted=WhenPreempted.REQUEUE,
        hold_place=False,
        operators=("verify",),
        scheduler="packer",
        cache_ms=30_000,
    )
    assert site.hosts == (
        HostRule(
            "gpu*",
            type="X86_64",
            model="EPYC",
            cpu_factor=1.5,
            slots=8,
            pools=("gpu",),
            dispatch_window=parse_window("8:00-18:00", "Asia/Tokyo"),
            labels=(Label("rack", "a"),),
            taints=(Label("gpu", "only"),),
            resources=(Reading("bigmem", 1), Reading.of("os", "rhel9"), Reading("scratch", 100)),
            thresholds=(Threshold("scratch", 10),),
            any_user=True,
            dedicated="Alice",
        ),
        HostRule("big", dispatch_window=parse_window("1:00-2:00", "UTC")),
    )
    east = Instance("east", ("big",), Reading("spice", 4))
    assert site.resources == (
        Resource("vcs", instances=(Instance("", (), Reading("vcs", 10)),)),
        Resource("spice", instances=(east, Instance("west", (), Reading("spice", 2.5)))),
        Resource("backlog", 0, "Mail that waits", (), "echo 3", 60_000, ("node1",), False),
        Resource("bigmem", ResourceKind.BOOLEAN),
        Resource("os", ResourceKind.STRING),
        Resource("scratch", ResourceKind.NUMERIC),
    )
    caps = (Cap("cpu", 1500), Cap("mem", 2**36), Cap("gpu", 0), Cap("slots", percent=50))
    members = (("design",), ("night",), ("Big Chip",), ("big",))
    assert site.limits == (
        Limit("each", (*caps, Cap("jobs", 3), Cap("vcs", 4)), *members, True, True, True, True),
    )
    weights = (Weight("design", 3), Weight("Alice", 0.5))
    assert site.fair_share == FairShare(86_400_000, True, weights, 2)
    assert site.checkpoint_methods == (
        CheckpointMethod("own", "save", "load", 12, "saved", 60_000),
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + FULL.replace("\n", "\r\n"),
        re.sub(r"(?m)^(?!design|verify|big)\w+(?= =)", lambda key: key[0].upper(), FULL),
        re.sub(r"(?m)^\[\w+", lambda header: header[0].title().replace("_", "-"), FULL),
        re.sub(r"(?<== )[0-9.]+\b", r'"\g<0>"', FULL),
        re.sub(r"\b(vcs|rack|scratch|r1m|stop)(?= =|\]\n)", lambda name: name[0].upper(), FULL),
    ],
    ids=["CRLF", "keys", "headers", "quoted numbers", "resources and labels"],
)
def test_other_spellings_read_alike(text):
    assert text != FULL
    assert parse_settings(text) == parse_settings(FULL)


@pytest.mark.parametrize(
    ("line", "field", "expected"),
    [
        ("thresholds.r1m = '0.7/2.0'", "thresholds", (Threshold("r1m", 0.7, 2),)),
        ("thresholds.cpu = '0.7 / -'", "thresholds", (Threshold("r1m", 0.7),)),
        ("thresholds.r1m = '/2.0'", "thresholds", (Threshold("r1m", None, 2),)),
        ("thresholds.ls = 0", "thresholds", (Threshold("ls", 0),)),
        ("thresholds.swap = '100/512K'", "thresholds", (Threshold("swp", 100, 0.5),)),
        ("thresholds.ut = '80%/0.9'", "thresholds", (Threshold("ut", 0.8, 0.9),)),
        ("users = 'ALL ~ bob,,!eve'", "users", ("all", "!bob", "!eve")),
        ("hosts = ['a, b', 'n[0-9]', 'a']", "hosts", ("a", "b", "n[0-9]")),
        ("preempts = true", "preempts", ("all",)),
        ("preempts = false", "preempts", ()),
        ("preempts = 'low* !a'", "preempts", ("low*", "!a")),
        ("requeue_exit_codes = '255 1'", "requeue_exit_codes", (1, 255)),
        ("requeue_exit_codes = 7", "requeue_exit_codes", (7,)),
        ("run_window = ' '", "run_window", None),
        ("default_time = '1h'", "default_time_ms", 3_600_000),
    ],
)
def test_spellings_in_a_queue(line, field, expected):
    assert getattr(parse_settings(f"[queues.a]\n{line}").queues[0], field) == expected


def test_windows_are_in_utc_unless_a_zone_is_given():
    window = parse_settings("queues.a.run_window = ['1:1:00-1:2:00', '2:0:00-2:0:30']").queues[0]
    assert window.run_window.time_zone == "UTC"
    assert window.run_window.periods == (Period(1500, 1560), Period(2880, 2910))


@pytest.mark.parametrize(
    ("line", "cap"),
    [
        ("cpus = 0", Cap("cpu")),
        ("cpus = '0%'", Cap("cpu")),
        ("cpus = 1.1", Cap("cpu", 1100)),
        ("cpus = '12.5 %'", Cap("cpu", percent=12.5)),
        ("mem = 512", Cap("mem", 2**29)),
    ],
)
def test_caps(line, cap):
    limit = parse_settings(f"[limits.a]\nper = 'Users'\n{line}").limits[0]
    assert limit == Limit("a", (cap,), per_user=True)


@pytest.mark.parametrize(
    ("text", "kind", "instances"),
    [
        ("", ResourceKind.NUMERIC, ()),
        ("shared = false", ResourceKind.NUMERIC, ()),
        ("shared = 0", ResourceKind.NUMERIC, (Instance("", (), Reading("r", 0)),)),
        ("shared = 'up'", ResourceKind.STRING, (Instance("", (), Reading.of("r", "up")),)),
        ("shared = false\ntype = 'boolean'", 1, (Instance("", (), Reading("r", 0)),)),
        ("shared = true\nscript = 'x'", ResourceKind.NUMERIC, (Instance(""),)),
        ("script = 'x'\ninstances.a = {}", ResourceKind.NUMERIC, (Instance("a"),)),
        ("description = 'x'\n[hosts.a]\nresources.r = 'rhel9'", ResourceKind.STRING, ()),
    ],
)
def test_kinds_and_instances_of_a_resource(text, kind, instances):
    (resource,) = parse_settings(f"[resources.r]\n{text}").resources
    assert (resource.kind, resource.instances) == (kind, instances)


@pytest.mark.parametrize(
    ("text", "message"),  # The fault is in the last line.
    [
        ("[workers]\ntime_zone = 'UTC'", "belongs at the top of the file, or under [queues"),
        ("\ntime_zone = 'Europe/Berln'", "Europe/Berln"),
        ("[queues.a]\nTime-Zone = '../x'", "Time-Zone: "),
        ("[queues.a]\nrun_window = '25:00-8:00'", "run_window: "),
        ("[queues.a]\nrun_window = 20:00:00", "a window in quotes"),
        ("[queues.a]\nslots = 1", "belongs under [hosts.NAME] or [limits.NAME]"),
        ("[queues.a]\nrequire = 'select[mem>]'", "column 12"),
        ("[queues.a]\nmax_time = '1h'\nDefault_Time = '61m'", "(1h1m) is above max_time (1h)"),
        ("[queues.a]\nrequeue_exit_codes = [0]", "1 to 255"),
        ("[queues.a]\nrequeue_exit_codes = [256]", "1 to 255"),
        ("[queues.a]\nrequeue_exit_codes = 2\nrequeue_elsewhere_exit_codes = 2", "one of the"),
        ("[queues.a]\npools = []", "no hosts"),
        ("[queues.a]\nwhen_preempted = 'requeu'", "nearest is 'requeue'"),
        ('[queues.a]\npre_exec = "a\\u0000"', "NUL byte"),
        ("[queues.a]\n# \0", "NUL byte"),
        (f"[queues.a]\npre_exec = '{'é' * 8193}'", "longer than 16384 bytes"),
        ("[queues.a]\npre_exec = ['a']", "must be text"),
        ("[queues.a]\nusers = ['a', '']", "empty"),
        ("[queues.a]\nusers = '!'", "not a name"),
        ("[queues.a]\nusers = true", "must be a list"),
        ('[queues.a]\nusers = "\\u001b[2J"', r"'\x1b[2J' holds a control character"),
        ("[queues.a]\nhosts = 'node[01-16]'", "range of numbers"),
        ("[queues.a]\nhosts = 'node[1,3]'", "range of numbers"),
        ("[queues.normal]\n[queues.a]\npreempts = 'Normal'", "nearest is 'normal'"),
        ("[queues.normal]\n[queues.a]\npreempts = 'normal'", "only preempt a lower one"),
        ("[queues.a.thresholds]\nut = 0.5\nr1n = 1", "nearest known name is 'r1m'"),
        ("[queues.a.thresholds]\nut = 0.5\nR1M = '2/1'", "a high r1m is bad"),
        ("[queues.a]\nthresholds.mem = '1G/2G'", "a low mem is bad"),
        ("[resources.r]\nhigh_is_good = false\n[hosts.a]\nthresholds.r = '2/1'", "a high r is"),
        ("[hosts.a]\nresources.os = 'x'\nthresholds.os = 1", "string resource"),
        ("[queues.a]\nthresholds.r1m = nan", "finite"),
        ("[queues.a]\nthresholds.mem = inf", "finite"),
        ("[queues.a]\nthresholds.r1m = '1/1e999'", "finite"),
        ("[queues.a]\nthresholds.r1m = '/'", "give a level"),
        ("[queues.a]\nthresholds.ut = 80", "from 0 to 1"),
        ("[queues.a]\nthresholds.r1m = { sched = 1 }", "nearest known key is 'schedule'"),
        ("[queues.a]\nthresholds = { r1m = 1, cpu = 2 }", "r1m is given twice"),
        ("[user_groups]\nAll = ['a']", "already means everyone"),
        ("[user_groups]\nc = 'a'\nb = '!a'\na = 'b'", "(a -> b -> a)"),
        ("[host_groups]\na = 'a'", "contains itself"),
        ("\n[user_groups.a]", "a key with a list"),
        ("\n[hosts.node1.example]", "needs quotes"),
        ("\n[hosts.'a, b']", "one name, glob or group"),
        ("[hosts.a]\ncpu_factor = 0", "from 0.001"),
        ("[hosts.a]\nlabels = { my-rack = 'a' }", "can't be used in an expression"),
        ("[hosts.a]\nlabels = { Type = 'a' }", "gives 'type' a meaning"),
        ("[resources.r]\n[hosts.a]\nlabels.r = 'a'", "a resource has this name too"),
        ("[hosts.a]\nresources.r = 1\n[hosts.b.resources]\nR = 'x'", "r is a numeric resource"),
        ("[hosts.a]\nresources.r = 'x'\n[hosts.b]\nresources.r = 1", "r is a string resource"),
        ("[hosts.a]\nresources.r = true\n[hosts.b]\nresources.r = 2", "r is a boolean resource"),
        ("[hosts.a]\nresources.r = -inf", "finite"),
        ("[resources.r]\nshared = 1\n[hosts.a]\nresources.r = 1", "is shared"),
        ("\n[resources.mem]", "gives 'mem' a meaning"),
        ("[resources.r]\n[resources.R]", "differs only in case"),
        ("[resources.r]\nshared = true", "say how much"),
        ("[resources.r]\nshared = -1", "out of range"),
        ("[resources.r]\nscript = 'x'\nshared = 1", "the script gives the value"),
        ("[resources.r]\nscript = 'x'\ninstances.a.value = 1", "the script gives the value"),
        ("[resources.r]\n[resources.r.instances.a]", "value: it is missing"),
        ("[resources.r]\ninstances.a.value = 1\nshared = 1", "both shared and instances"),
        ("[resources.r]\nshared = 1\nhosts = 'a'", "there is no script"),
        ("\n[limits.a]", "caps nothing"),
        ("[limits.a]\njobs = '50%'", "no total"),
        ("[limits.a]\ncpus = '101%'", "0% to 100%"),
        ("[limits.a]\nslots = -1", "out of range"),
        ("[limits.a]\nslots = 1\nper = 'usr'", "nearest is 'user'"),
        ("[limits.a]\nslots = 1\nqueues = '!norml'", "nearest is 'normal'"),
        ("[resources.vcs]\n[limits.a]\nresources.vsc = 1", "nearest known name is 'vcs'"),
        ("[resources.vcs]\nscript = 'x'\n[limits.a]\nresources.vcs = '5%'", "no fixed total"),
        ("[limits.a]\nresources.gpu = 1", "keys of the limit"),
        ("[fair_share.weights]\na = 1\nb = 0", "out of range"),
        ("[fair_share]\nweights.a.b = 1", "needs quotes"),
        ("[hosts.a]\ndedicated = true", "one user's name"),
        ("[hosts.a]\ndedicated = ['alice', 'bob']", "one user's name"),
        ("[checkpoint_methods.a]\nsignal = 'KILL'", "not a signal that a job can catch"),
        ("[checkpoint_methods.a]\nsignal = 'USR3'", "not a signal"),
        ("[checkpoint_methods.a]\ndirectory = ''", "empty"),
    ],
    ids=lambda text: ascii(text[:60]),
)
def test_errors_name_the_line_and_the_cause(text, message):
    refused = refusal(text)
    assert refused.startswith(f"line {len(text.splitlines())}: ")
    assert message in refused


@pytest.mark.parametrize("order", [sorted, reversed])
def test_groups_nest_as_deep_as_members_are_found(order):
    def chain(length):
        lines = (f"g{depth} = 'g{depth + 1}'\n" for depth in order(range(length)))
        return "[user_groups]\n" + "".join(lines)

    groups = Groups(parse_settings(chain(limits.GROUP_DEPTH)).user_groups)
    assert groups.matches("g0", f"g{limits.GROUP_DEPTH}")
    for length in (limits.GROUP_DEPTH + 1, config_tables.GROUPS):
        assert "nest more than 16 deep" in refusal(chain(length))


@pytest.mark.parametrize(
    ("start", "piece", "end", "most"),
    [
        ("[host_groups]\n", "g{} = []\n", "", config_tables.GROUPS),
        ("", "[hosts.h{}]\n", "", config_tables.HOST_RULES),
        ("", "limits.l{}.jobs = 1\n", "", config_tables.LIMITS),
        ("", "[checkpoint_methods.m{}]\n", "", config_tables.METHODS),
        ("", "[resources.r{}]\n", "", config_resources.RESOURCES),
        ("", "hosts.h{0}.resources.r{0} = 1\n", "", config_resources.RESOURCES),
        ("[resources.r.instances]\n", "i{}.value = 1\n", "", config_resources.INSTANCES),
        ("[hosts.a.labels]\n", "l{} = 1\n", "", limits.LABELS),
        ("[fair_share.weights]\n", "u{} = 1\n", "", config_entries.WEIGHTS),
        ("queues.a.users = '", "u{} ", "'", config_values.LIST_ENTRIES),
        ("queues.a.pools = '", "p{} ", "'", config_values.POOLS),
    ],
)
def test_counts_stop_at_their_limits(start, piece, end, most):
    text = start + "".join(map(piece.format, range(most)))
    assert f"{most - 1}'" in repr(parse_settings(text + end))
    assert f"more than {most} " in refusal(text + piece.format(most) + end)


@pytest.mark.parametrize(
    "line",
    ["require = '" + "a>1 && " * 100 + "b>{}'", "run_window = '" + "1:00-2:00 " * 70 + "3:{}-4'"],
)
def test_only_different_expressions_count_towards_their_limit(line):
    def site(numbers):
        tables = (f"[queues.q{at}]\n{line.format(each)}\n" for at, each in enumerate(numbers))
        return "[queues.normal]\n" + "".join(tables)

    assert len(parse_settings(site([10] * 60)).queues) == 61
    assert "more than 32768 characters" in refusal(site(range(10, 60)))


VALUES = ["''", "'x'", "'!'", "'%'", "'/'", "-1", "1e308", "nan", "true", "[]", "[[]]", "[1.5]"]
VALUES += ["{}", "{a = {}}", "{a = []}", "{a = true}", "{mem = 1e308}", "1979-05-27", "9" * 200]
LINES = re.sub(r'(?s)""".*"""', '"x"', FULL).splitlines()


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.sampled_from([line for line in LINES if " = " in line]), st.sampled_from(VALUES))
def test_any_value_of_any_key_gives_settings_or_a_line(chosen, value):
    changed = f"{chosen.partition(' = ')[0]} = {value}"
    try:
        site = parse_settings("\n".join(changed if line == chosen else line for line in LINES))
    except InvalidInput as error:
        assert re.match(r"line \d+: ", str(error))
    else:
        assert all(text.isprintable() for text in values_by_key(site).values())
