"""`bsub` on real controllers and workers."""

import re

import pytest

from tests.processes.cluster import wait_for

MIB = 2**20
SCRIPT = """\
#!/bin/bash
#BSUB -J "my job"   # a comment

#BSUB -q short -P chip
  #BSUB -W 0:30
#BSUB -oo logs/%J.out
echo "$LSB_JOBNAME in $LSB_QUEUE with ${1:-nothing}"; echo complaint >&2
"""


def variables(text):
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def test_it_prints_one_line_and_the_words_are_a_line_of_shell(site):
    done = site.run(["bsub", "echo", "two  blanks", "$LSB_JOBID", ">", "file"])
    job_id = re.fullmatch(r"Job <(\d+)> is submitted to default queue <normal>.\n", done.stdout)[1]
    assert done.stderr == ""
    site.client.wait(job_id)
    assert (site.directory / "file").read_text() == f"two  blanks {job_id}\n"
    assert site.run("bsub -q short 'true; true'").stdout.endswith(" to queue <short>.\n")


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        b"\xef\xbb\xbf" + SCRIPT.replace("\n", "\r\n").encode(),
        SCRIPT.replace("#BSUB ", "#bsub\t").encode("utf-16"),
    ],
    ids=["plain", "windows", "utf-16"],
)
def test_a_script_is_copied_and_the_command_line_wins(site, saved):
    (script := site.directory / "job.lsf").write_bytes(saved)
    done = site.run("bsub -H -P other job.lsf word")
    assert done.stderr == ""
    script.unlink()
    job_id = re.search(r"\d+", done.stdout)[0]
    (log := site.directory / "logs" / f"{job_id}.out").parent.mkdir()
    log.write_text("old\n")
    site.run(f"bresume {job_id}")
    job = site.client.wait(job_id)
    assert (job.project, job.time_limit_ms) == ("other", 30 * 60_000)
    assert log.read_text() == "my job in short with word\ncomplaint\n"


def test_a_script_on_stdin_appends_and_reads_its_input_file(site):
    (site.directory / "50%a.out").write_text("old\n")
    (site.directory / "in put.0").write_text("fed\n")
    script = "#!/bin/sh\n#BSUB -o 50%a.out -e errors/\n#XCE --label kind=own\ncat; echo no >&2\n"
    job = site.client.wait(site.submit("bsub -i 'in put.%I'", input=script))
    assert (job.labels, job.name) == ({"kind": "own"}, "cat; echo no >&2")
    assert (site.directory / "50%a.out").read_text() == "old\nfed\n"
    assert (site.directory / "errors" / f"{job.id}.err").read_text() == "no\n"


def test_a_program_with_no_options_runs_where_it_is(site):
    (program := site.directory / "tool").write_text("#!/bin/sh\necho $0\n")
    program.chmod(0o755)
    assert site.output(site.submit("bsub ./tool")) == "./tool\n"


def test_a_script_that_needs_its_place_keeps_it_and_its_options(site):
    (program := site.directory / "tool").write_text("#!/bin/sh\n#BSUB -J own\necho $0 $@\n")
    program.chmod(0o755)
    job = site.client.wait(site.submit("bsub ./tool word '>' file"))
    assert (job.name, (site.directory / "file").read_text()) == ("own", "./tool word\n")


def test_defaults_give_way_to_the_scripts_own_lines_and_paths_start_at_its_directory(site):
    (site.directory / "sub" / "logs").mkdir(parents=True)
    script = "#XCE --name own --error errors\ntrue\n"
    job = site.client.show(site.submit("bsub -H -cwd sub -o logs /dev/stdin", input=script))
    assert (job.name, job.output, job.error) == ("own", "logs/%J.out", "errors")


def test_a_guess_is_told(site):
    done = site.run("bsub -H -n 2,8 -M 100 -W 10/hostA -R rusage[tmp=1/host] true")
    assert [line.split()[2] for line in done.stderr.splitlines()] == ["the", "memory", "/host"]


def test_the_variables_describe_the_element_and_its_hosts(site):
    line = "bsub -J 'sweep[2-6:2]%1' -n 3 -R 'span[ptile=2]' 'env; cat $LSB_DJOB_HOSTFILE'"
    job_id = site.submit(line)
    text = site.output(f"{job_id}.4")
    first, second = site.client.show(f"{job_id}.4").workers
    expected = {
        "LSB_JOBID": job_id,
        "LSB_JOBINDEX": "4",
        "LSB_JOBINDEX_END": "6",
        "LSB_JOBINDEX_STEP": "2",
        "LSB_JOBNAME": "sweep[4]",
        "LSB_QUEUE": "normal",
        "LSB_HOSTS": f"{first} {first} {second}",
        "LSB_MCPU_HOSTS": f"{first} 2 {second} 1",
        "LSB_DJOB_NUMPROC": "3",
        "LS_SUBCWD": str(site.directory),
    }
    assert variables(text).items() >= expected.items()
    assert text.endswith(f"\n{first}\n{first}\n{second}\n")
    assert site.client.show(job_id).array_cap == 1


def test_a_job_does_not_pass_its_variables_on(site):
    site.submit("bsub -J 'parent[7]' bsub -J child env")
    [child] = wait_for(lambda: site.client.jobs(all=True, name="child"))
    found = variables(site.output(child.id))
    assert (found["LSB_JOBID"], found["LSB_JOBINDEX"]) == (child.id, "0")
    assert "LSB_JOBINDEX_END" not in found


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"A": "a", "B": "b"}),
        ("-env none", {}),
        ("-env 'all, ~A, C=0,1'", {"B": "b", "C": "0,1"}),
        ("""-env "A, C='x,B=y'" """, {"A": "a", "C": "x,B=y"}),
        ("-env all -env C=c", {"A": "a", "B": "b", "C": "c"}),
    ],
)
def test_env_chooses_the_variables(site, options, expected):
    found = variables(site.output(site.submit(f"bsub {options} env", env={"A": "a", "B": "b"})))
    assert {name: found[name] for name in "ABC" if name in found} == expected
    assert "XCE_CONFIG" in found


@pytest.mark.parametrize(
    ("options", "tasks", "cpus", "mem", "gpus", "require"),
    [
        ("-n 4 -M 1000 -R rusage[mem=250.0]", 4, 1, 250 * MIB, 0, "rusage[mem=62.5M]"),
        ("-n2,8 -M 1024KB -R rusage[mem=2GB/task]", 2, 1, MIB // 2, 0, "rusage[mem=2048M]"),
        ("-n 4 -R 'rusage[mem=8/host] span[ptile=2]'", 4, 1, 0, 0, "rusage[mem=4M] span[ptile=2]"),
        ("-n 4 -gpu num=1/task", 4, 1, 0, 1, None),
        ("-n 4 -gpu num=2 -M 1G", 1, 4, 1024 * MIB, 2, "span[ptile=1]"),
        ("-n 2 -R rusage[ngpus_physical=2]", 2, 1, 0, 1, "rusage[gpu=1] span[ptile=2]"),
        ("-x -n 2", 2, 2, 0, 0, "span[ptile=2] select[ncpus==4]"),
        ("-nnodes 1 -n 1", 1, 1, 0, 0, "span[ptile=1]"),
        ("-nnodes 2 -n 4", 4, 1, 0, 0, "span[ptile=2]"),
        ("-nnodes 2", 8, 1, 0, 0, "span[ptile=4] select[ncpus==4]"),
    ],
)
def test_amounts_for_the_job_are_shared_among_its_tasks(
    site, options, tasks, cpus, mem, gpus, require
):
    job = site.client.show(site.submit(f"bsub -H {options} true"))
    assert (job.min_tasks, job.cpus, job.mem, job.gpus) == (tasks, cpus, mem, gpus)
    assert job.require == require


@pytest.mark.parametrize(
    ("line", "mem", "require"),
    [
        ("LSF_UNIT_FOR_LIMITS=GB", 2048 * MIB, "mem>2G rusage[mem=2048M]"),
        ("", 2048, "mem>2 rusage[mem=2M]"),
    ],
)
def test_bare_sizes_follow_lsf_conf(site, line, mem, require):
    (site.directory / "lsf.conf").write_text(f"{line}\n")
    env = {"LSF_ENVDIR": str(site.directory)}
    job = site.client.show(site.submit("bsub -H -M 2 -R 'mem>2 rusage[mem=2]' true", env=env))
    assert (job.mem, job.require) == (mem, require)


@pytest.mark.parametrize(
    ("env", "sent"), [({}, "250.0"), ({"SNAKEMAKE_LSF_MEMFMT": "PerJob"}, "1000.0")]
)
def test_a_rule_of_snakemakes_reserves_its_whole_memory(site, env, sent):
    name = "Snakemake_rule_map:sample=a___(0b9f6a3e-52c1-4d0e-9a57-1c2f3e4d5a6b)"
    job_id = site.submit(f"bsub -H -J '{name}' -n 4 -R rusage[mem={sent}] true", env=env)
    job = site.client.show(job_id)
    assert (job.min_tasks, job.require) == (4, "rusage[mem=250M]")


def test_an_exclusive_job_has_its_host_alone_and_only_its_slots(site):
    job_id = site.submit("bsub -x -n 3 -m second 'echo $LSB_HOSTS; exec sleep 600'")
    site.until(job_id, "running")
    other = site.submit("bsub -m w2 true")
    assert site.client.why(other).cause == "resources"
    assert wait_for(lambda: site.client.logs(job_id)) == b"w2 w2 w2\n"


def test_dependencies_name_ids_and_names(site):
    first = site.submit("bsub -H -J prepare 'exit 3'")
    second = site.submit(["bsub", "-w", f"exit({first}, 3) && ended(prepare)", "true"])
    orphan = site.submit(f"bsub -w 'done({first})' true")
    site.run(f"bresume {first}")
    assert [job.state for job in site.client.wait_all([second, orphan])] == [
        "succeeded",
        "cancelled",
    ]
    assert "TERM_ORPHAN_SYSTEM" in site.run(f"bjobs -o exit_reason {orphan}").stdout


def test_it_waits_for_the_exit_code(site):
    done = site.run("bsub -K -m w1 'exit 7'", code=7)
    assert done.stderr == "<<Waiting for dispatch ...>>\n<<Starting on w1>>\n<<Job is finished>>\n"
    failed = site.submit("bsub false")
    site.run(f"bsub -K -w 'done({failed})' true", code=126)


def test_an_interactive_job_has_the_input_and_the_output(site):
    done = site.run("bsub -I 'sort; echo $LSB_INTERACTIVE >&2; exit 4'", code=4, input="b\na\n")
    assert done.stdout.endswith(">.\na\nb\n") and done.stderr.endswith(">>\nY\n")
    assert site.run("bsub -Is 'test -t 0 && echo terminal'").stdout.endswith("terminal\n")


def test_blaunch_runs_on_the_slots(site):
    script = "blaunch 'echo $XCE_WORKER' | sort; blaunch w2 echo one; blaunch -z 'w1 w1 w2' exit 5"
    done = site.run(["bsub", "-I", "-n", "4", "-R", "span[ptile=2]", script], code=5)
    assert done.stdout.splitlines()[1:] == ["w1", "w1", "w2", "w2", "one"]
    assert done.stderr.count("exited with code 5") == 3


def test_what_is_ignored_is_named(site):
    script = "#BSUB -u someone\ntrue\ncat <<END\n#BSUB -q other\nEND\n"
    done = site.run("bsub -H -N -R 'affinity[core(1)]' -gpu num=0:mode=shared", input=script)
    assert [line.split(" is ignored")[0] for line in done.stderr.splitlines()] == [
        "bsub: warning: -N",
        "bsub: warning: line 4",
        "bsub: warning: -u (line 1)",
        "bsub: warning: affinity[...] in -R",
        "bsub: warning: mode in -gpu",
    ]


@pytest.mark.parametrize(
    ("line", "script", "complaint"),
    [
        ("-app big -k dir true", "", "-app is not supported"),
        ("-nonsense true", "", "'-nonsense' is not an option"),
        ("-q", "", "-q needs a value"),
        ("-q nowhere true", "", "nowhere"),
        ("-W 1h true", "", "-W: '1h' is not a time"),
        ("-n 4,2 true", "", "-n: "),
        ("-R 'select[mem>]' true", "", "-R: The resource requirement is wrong"),
        ("-J 'a[5-1]' true", "", "-J: "),
        ("-m w9 true", "", "-m: 'w9' is no host"),
        ("-gpu gmodel=A100 true", "", "'gmodel' is not supported"),
        ("-w 'done(999999)' true", "", "999999"),
        ("-n 8 -nnodes 2 -R span[ptile=2] true", "", "fewer than -n"),
        ("-R 'rusage[ngpus_physical=2||ngpus_physical=1]' true", "", "can't differ"),
        ("-wa URG true", "", "go together"),
        ("-x -n 5 -R span[hosts=1] true", "", "No host of the queue has 5 CPUs"),
        ("", "", "nothing to run"),
        ("", "\n#BSUB -Q 3\ntrue", "-Q (line 2) is not supported"),
        ("", "#BSUB -J my job\ntrue", "line 1: 'job' is not an option"),
        ("", "#BSUB \u2013n 4\ntrue", "Type it with hyphens"),
        ("", "#BSUB -M lots\ntrue", "-M (line 1): "),
    ],
)
def test_a_mistake_is_named_and_submits_nothing(site, line, script, complaint):
    before = site.client.jobs(all=True, newest_first=True, limit=1)
    done = site.run(f"bsub {line}", code=255, input=script)
    assert complaint in done.stderr and done.stdout == ""
    assert site.client.jobs(all=True, newest_first=True, limit=1) == before
