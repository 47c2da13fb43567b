"""Slurm's small languages, and the arithmetic of its jobs and steps."""

import random
from datetime import datetime
from types import SimpleNamespace

import pytest

from xce.cli.compat.options import Options
from xce.cli.compat.slurm import conventions, dependencies, placement, sbatch, srun, values
from xce.cli.compat.slurm.shape import Wishes
from xce.model import hostlists, slurm_file_names, slurm_layout
from xce.model.errors import InvalidInput
from xce.model.job_ids import element_id

NOW = datetime(2030, 6, 15, 13, 0)


def parsed(line):
    return conventions.parse(line.split(), sbatch.TABLE, ends_at_operand=True)


def test_options_are_read_as_getopt_long_reads_them():
    given, operands = parsed("-HQn4 -J -x --time 5 --mem-per-c=2G --exclusive --nice=3 job.sh -N2")
    assert [(each.option.name, each.value) for each in given] == [
        *(("--hold", ""), ("--quiet", ""), ("--ntasks", "4"), ("--job-name", "-x")),
        *(("--time", "5"), ("--mem-per-cpu", "2G"), ("--exclusive", ""), ("--nice", "3")),
    ]
    assert operands == ["job.sh", "-N2"]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("--mem-per 1", "ambiguous. Write one of: --mem-per-cpu, --mem-per-gpu"),
        ("--job_name=x", "Did you mean --job-name"),
        ("--hold=1", "takes no value"),
        ("-t", "needs a value"),
        ("-Hz", "'-z' is not an option"),
    ],
)
def test_wrong_options(line, problem):
    with pytest.raises(InvalidInput, match=problem):
        parsed(line)


def test_kill_on_bad_exit_can_be_turned_off():
    def kills(word):
        given, _ = conventions.parse([word], srun.TABLE, ends_at_operand=True)
        return srun._switch(given[0].value)

    assert list(map(kills, ("-K", "-K1", "-K=1", "-K0", "-K=0"))) == [True] * 3 + [False] * 2


def test_durations_sizes_and_ids():
    limits = {"90": 90, "1:30": 2, "1:2:3": 63, "1-2": 1560, "1-0:5": 1445, "UNLIMITED": 0}
    assert {text: values.minutes(text) for text in limits} == limits
    sizes = {"100": 100, "1500K": 2, "6GB": 6144, "1.5g": 1536, "0": 0}
    assert {text: values.mebibytes(text) for text in sizes} == sizes
    lengths = map(values.format_brief_duration, (0, 300, 1800, 3600, 36_000, 90_000))
    assert list(lengths) == ["0:00", "5:00", "30:00", "1:00:00", "10:00:00", "1-01:00:00"]
    named = values.job_ids(f"7,8_3, 9_[1,4-5%2],6_*,{element_id(5, 0)}")
    assert named == ["7", "8.3", "9.1", "9.4", "9.5", "6", "5.0"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now+90", "2030-06-15 13:01:30"),
        ("now+2hours", "2030-06-15 15:00"),
        ("noon", "2030-06-16 12:00"),
        ("4:30pm", "2030-06-15 16:30"),
        ("tomorrow", "2030-06-16"),
        ("2031-01-02T03:04:05", "2031-01-02 03:04:05"),
        ("2031-01-02", "2031-01-02"),
        ("07/04/31-09:00", "2031-07-04 09:00"),
        ("0704", "2030-07-04"),
    ],
)
def test_times(text, expected):
    assert values.moment(text, NOW, future=True) == datetime.fromisoformat(expected)


@pytest.mark.parametrize("text", ["", "x", "1:2:3:4", "-5", "9" * 5000, "now+1eon", "25:00-", "²"])
def test_nonsense_is_refused(text):
    for read in (
        *(values.minutes, values.mebibytes, values.count, values.job_ids, values.count_range),
        lambda text: values.moment(text, NOW, future=True),
    ):
        with pytest.raises(InvalidInput):
            read(text)


def test_dependencies():
    def condition(text):
        return dependencies.condition(text, lambda: ["4"])

    assert condition("afterok:1:2_3,singleton,5") == "done(1) && done(2.3) && ended(4) && ended(5)"
    either = "afternotok:1?aftercorr:2?after:3?afterok:4_0"
    assert dependencies.spelled(condition(either)) == either
    assert dependencies.condition("singleton?afterok:1", list) == ""
    for wrong in ("afterok:1,afterok:2?afterok:3", "after:1+5", "afterok:", "expand:1"):
        with pytest.raises(InvalidInput):
            condition(wrong)


@pytest.mark.parametrize(
    ("line", "slots", "require", "tasks"),
    [
        ("-n6 -c2 --mem-per-cpu 10", (6, 2, None, 20), [], [6]),
        ("-N2 -n3 --gpus-per-task 1", (3, 1, 1, None), ["span[ptile=2]"], [3]),
        ("-n4 --mem 1G --gres gpu:1", ((1, 1), 4, 1, 1024), [], [4]),
        ("-n10 --mem 1G", ((2, 2), 5, None, 1024), ["span[ptile=1]"], [5, 5]),
        ("-N3 -n4", ((3, 3), 2, None, None), ["span[ptile=1]"], [2, 1, 1]),
        ("-N2-3 --ntasks-per-node 2", ((2, 3), 2, None, None), ["span[ptile=1]"], [2, 2]),
        ("-G4 --cpus-per-gpu 3 --mem-per-gpu 5", ((2, 2), 6, 2, 10), ["span[ptile=1]"], [1, 1]),
        ("--mem 1G --mem-per-cpu 7 -n9 -O", ((1, 1), 1, None, 7), [], [9]),
    ],
)
def test_shapes_on_hosts_of_8_cpus_and_2_gpus(line, slots, require, tasks):
    host = SimpleNamespace(name="w", cpus=8, gpus=2, pools=("default",))
    client = SimpleNamespace(config=lambda: SimpleNamespace(text=""), workers=lambda: [host])
    shape = Wishes(client, Options(parsed(line)[0]), []).shape()
    assert (tuple(shape.keywords.values()), shape.require) == (slots, require)
    placed = [slots[0]] if isinstance(slots[0], int) else [1] * slots[0][0]
    assert slurm_layout.tasks_by_host(shape.labels, placed) == tasks


def test_a_step_is_placed_if_and_only_if_it_fits():
    chance = random.Random(1)
    for _ in range(1000):
        free = {f"w{number}": chance.randint(0, 6) for number in range(chance.randint(1, 4))}
        tasks, cpus, each = chance.randint(1, 8), chance.randint(1, 2), chance.randint(1, 8)
        most = chance.randint(1, min(tasks, len(free)))
        fewest = chance.randint(1, most)
        step = placement.Step(dict.fromkeys(free, 2), tasks, (fewest, most), each, cpus)
        rooms = sorted((min(each, its // cpus) for its in free.values()), reverse=True)
        counts = placement.place(step, free)
        assert bool(counts) == (sum(rooms[:most]) >= tasks and rooms[fewest - 1] > 0), step
        if counts:
            assert sum(counts.values()) == tasks and fewest <= len(counts) <= most
            assert all(0 < count <= min(each, free[name] // cpus) for name, count in counts.items())


def test_file_names():
    codes = slurm_file_names.job_codes(element_id(12, 3), "name", "ada", "w1")
    assert slurm_file_names.expand("%x/%4A_%02a.%u.%N.%%a.%q", codes) == "name/0012_03.ada.w1.%a.%q"
    assert slurm_file_names.expand(r"a\%j-%x", codes) == "a%j-%x"


def test_host_lists_and_counts_survive_being_written():
    assert hostlists.compress(["n08", "n09", "n10", "n3", "login", "m1"]) == "n[08-10,3],login,m1"
    chance = random.Random(2)
    for _ in range(300):
        numbers = [chance.randint(7, 12) for _ in range(chance.randint(1, 9))]
        names = [chance.choice(["a", "a0", "r1-"]) + str(number) for number in numbers]
        assert hostlists.expand(hostlists.compress(names)) == names
        assert slurm_layout.parse_counts(slurm_layout.format_counts(numbers)) == numbers


@pytest.mark.parametrize("text", ["n[1-3", "n]", "n[3-1]", "n[a]", "n[1-999]x[1-999]"])
def test_wrong_host_lists(text):
    with pytest.raises(InvalidInput):
        hostlists.expand(text)
