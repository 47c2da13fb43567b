"""What the comparison with Slurm can't show: refusals, warnings, users' text and outages."""

import re
import shlex
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.compat.slurm import in_process
from tests.processes.cluster import wait_for
from xce.model.dialect_names import DIALECT_VARIABLES

PAGE = (Path(__file__).parents[3] / "docs" / "slurm.md").read_text()


def run(site, line, code=0, env=None, input=""):
    variables = site.environment | (env or {})
    done = in_process.run(shlex.split(line), site.directory, variables, input.encode())
    assert done.returncode == code, done
    return done


def submit(site, line):
    return run(site, line).stdout.split()[-1]


def test_the_pages_examples_print_what_they_say(site):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    expected = re.findall(r"(?m)^# (.*)", script)
    assert expected and site.shell(script).stdout.splitlines() == expected


def test_the_page_names_every_variable():
    names = {name.decode() for name in DIALECT_VARIABLES if name.startswith(b"SLURM")}
    assert [name for name in names if f"{name.removeprefix('SLURM')}`" not in PAGE] == []


def test_options_become_the_jobs_own(site):
    script = (
        "\ufeff#!/bin/sh\r\n#sbatch -A physics --comment 'two words' --wckey=k --nice=5\r\n"
        "#SBATCH -C 'fast&(a|b=c)' --gres=gpu:a100:2 -x n[1-2] --signal=B:USR2@30\r\n"
        "#SBATCH --mail-type=END -p short\r\ntrue\r\n"
    )
    done = run(site, "sbatch --parsable -H", input=script)
    assert "--mail-type (line 4) is ignored" in done.stderr
    job = site.client.show(done.stdout.strip())
    assert (job.project, job.description, job.labels) == ("physics", "two words", {"wckey": "k"})
    assert (job.priority, job.gpus, job.constraints) == (-5, 2, ("host!=n1,n2",))
    assert "select[a100]" in job.require and "select[fast && (a || b=='c')]" in job.require
    assert (job.warn_signal, job.warn_aim, job.warn_ms) == (signal.SIGUSR2, "first", 30_000)


def test_a_warning_that_is_not_shorter_than_the_limit(site):
    early = run(site, "sbatch --parsable -H -t 1 --signal USR2@90 --wrap true")
    job = site.client.show(early.stdout.strip())
    assert (job.warn_aim, job.warn_ms) == ("tasks", 30_000) and "halfway" in early.stderr
    endless = submit(site, "sbatch -H --signal USR2@90 --wrap true")
    assert site.client.show(endless).warn_signal is None


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("sbatch --deadline=now --wrap true", "sbatch: error: --deadline is not supported"),
        ("sbatch -t soon --wrap true", "sbatch: error: -t: 'soon' is not a time limit"),
        ("sbatch -M other --wrap true", "this cluster is lab"),
        ("sbatch --exclusive=no --wrap true", "--exclusive: 'no' will not do"),
        ("srun --mpi=pmix true", "srun: error: --mpi is not supported"),
        ("scancel --name=", "--name is empty"),
    ],
)
def test_refusals_name_their_option_and_leave_no_job(site, line, problem):
    done = run(site, line, code=1)
    assert problem in done.stderr and not done.stdout and not site.client.jobs()


@pytest.mark.parametrize("option", ["--exclusive=user", "--signal=BR:USR1@5"])
def test_a_part_of_a_value_that_is_ignored_is_named(site, option):
    done = run(site, f"sbatch -H -t 1 {option} --wrap true")
    assert option.partition("=")[0] in done.stderr and "is ignored" in done.stderr


def test_srun_outside_a_job_takes_its_size_from_variables(site):
    assert site.shell("SLURM_NTASKS=2 srun printenv SLURM_NTASKS").stdout == "2\n2\n"


def test_arrays_with_other_indexes_are_not_paired(site):
    first = submit(site, "sbatch -H -a 0-1 --wrap true")
    done = run(site, f"sbatch -a 1-2 -d aftercorr:{first} --wrap true", code=1)
    assert "same indexes" in done.stderr


def test_the_waiting_elements_of_a_large_array_share_rows(site):
    job_id = site.client.submit(["sleep", "600"], array="1-100000", hold=True)
    site.client.kill(f"{job_id}.5", f"{job_id}.70000")
    site.client.release(f"{job_id}.900")
    site.until(f"{job_id}.900", "running")
    assert run(site, f"squeue -h -t all -j {job_id} -o '%K %t'").stdout.splitlines() == [
        "5,70000 CA",
        "1-4,6-899,901-69999,70001-100000 PD",
        "900 R",
    ]


def test_names_add_no_column_and_steer_no_terminal(site):
    job_id = site.client.submit(["true"], name="a|b\x1b[2J\nc", hold=True)
    for line in ("squeue -h -o %j|%T", "sacct -nP -o jobname,state"):
        assert run(site, f"{line} -j {job_id}").stdout == "a\\x7cb\\x1b[2J\\nc|PENDING\n"


def test_limits_have_their_states_and_reasons_that_psij_knows(site):
    job_id = site.client.wait(site.client.submit(["sleep", "600"], time="1ms")).id
    assert run(site, f"squeue -h -t all -j {job_id} -o '%t %r'").stdout == "TO TimeLimit\n"


def test_snakemake_can_follow_an_array_by_its_raw_id(site):
    job_id = submit(site, "sbatch -W -J run -a 1-2 --wrap true")
    rows = run(site, "sacct -XnP --format=JobIdRaw,State --name run").stdout.split()
    assert len(rows) == 3 and rows[-1] == f"{job_id}|COMPLETED"
    assert run(site, f"sacct -n -j {rows[0].partition('|')[0]}.0").stdout == ""
    for line in ("sacctmgr -n -s list user root format=account%256", "sshare -U --noheader"):
        assert run(site, line).stdout == ""


def test_a_jobs_child_gets_none_of_its_variables(site):
    inner = "sbatch -QW -o inner --wrap 'echo $SLURM_NTASKS-$SLURM_ARRAY_TASK_ID-$SLURM_JOB_NAME'"
    site.run(["sbatch", "-W", "-n2", "-a1", "-J", "outer", "--wrap", inner])
    assert (site.directory / "inner").read_text() == "--wrap\n"


def held(site, name="job", **more):
    return site.client.submit(["true"], name=name, hold=True, **more)


def unfinished(site):
    return {job.id for job in site.client.jobs()}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("scancel -w ./empty", "names no host"),
        ("scancel --me -u other", "does not go with --me"),
        ("sbatch -F empty --wrap true", "names no host"),
        ("sacct -j ''", "job id is empty"),
        ("squeue -o ''", "is empty"),
        ("scontrol show job ''", "is empty"),
        ("scontrol update JobId={} Comment", "has no value"),
        ("scontrol update JobId={} Partition=", "can't be empty"),
        ("scontrol update JobId={} JobName=", "can't be empty"),
        ("sbatch -d aftercorr:{} --wrap true", "same indexes"),
        ("srun --jobid= true", "job id is empty"),
        ("srun --jobid=1,2 true", "one job"),
        ("srun --kill-on-bad-exit=no true", "Give 0 or 1"),
    ],
)
def test_it_is_refused_and_changes_nothing(site, line, problem):
    (site.directory / "empty").write_text("# None today.\n")
    job_id = held(site, queue="short", description="kept")
    done = run(site, line.format(job_id), code=1)
    assert problem in done.stderr and not done.stdout
    jobs = [(job.id, job.name, job.queue, job.description) for job in site.client.jobs()]
    assert jobs == [(job_id, "job", "short", "kept")]


def test_scancel_takes_a_name_with_a_comma_as_one(site):
    other, _ = held(site, "a"), held(site, "a,b")
    run(site, "scancel -n a,b")
    assert unfinished(site) == {other}


def test_scancels_variables_narrow_what_it_cancels(site):
    other, _ = held(site), held(site, queue="short")
    run(site, "scancel", code=1, env={"SCANCEL_PARTITION": "short"})
    run(site, "scancel --me", code=1, env={"SCANCEL_INTERACTIVE": "1"})
    run(site, "scancel --me", env={"SCANCEL_PARTITION": "short", "SCANCEL_USER": "other"})
    assert unfinished(site) == {other}


def test_an_update_pairs_no_arrays_with_other_indexes(site):
    first, second, third = (held(site, array=array) for array in ("0-1", "1-2", "0,1"))
    done = run(site, f"scontrol update JobId={second} Dependency=aftercorr:{first}", code=1)
    assert "same indexes" in done.stderr
    run(site, f"scontrol update JobId={third} Dependency=aftercorr:{first}")
    assert site.client.show(third).after == f"done({first}[*])"


def test_options_that_give_way_are_named(site):
    script = "#!/bin/sh\n#SBATCH --mem=1G\n#SBATCH --mem-per-cpu=2G\n#SBATCH -N2 -n1\n"
    warnings = run(site, "sbatch -H", input=script).stderr
    assert "--mem (line 2) is ignored" in warnings and "--nodes is lowered to 1" in warnings
    assert run(site, "sbatch -H --mem=5 -N1", input=script).stderr == ""


def test_sacct_leaves_out_the_elements_that_ended_before_its_start(site):
    job_id = held(site, array="1-2")
    site.client.kill(f"{job_id}.1")
    assert run(site, f"sacct -XnP -o jobid -j {job_id} -S tomorrow").stdout == f"{job_id}_[2]\n"


def test_an_empty_list_of_states_hides_no_host(site):
    assert run(site, "sinfo -h -p normal -t '' -o %N").stdout == "w[1-2]\n"


def test_sruns_options_reach_its_step(site):
    (site.directory / "5").write_text("from a file\n")
    done = site.run(["srun", "-r1", "-l", "-K=0", "-i5", "-o", "", "-e", "e%t", "cat"])
    assert done.stdout == "0: from a file\n"
    assert "-r is ignored" in done.stderr and "--label is ignored in 'e%t'" in done.stderr


def test_a_host_that_takes_no_jobs(site):
    site.client.close_host("w2", "new disk")
    try:
        rows = run(site, "sinfo -h -p normal -o '%N %t %E'").stdout.splitlines()
    finally:
        site.client.open_host("w2")
    assert re.fullmatch("w2 drain closed by .*: new disk", rows[0]) and rows[1:] == ["w1 idle none"]


def test_a_step_outlasts_a_failover_and_its_srun_passes_signals_on(site, cluster):
    task = "trap 'echo ended $SLURM_PROCID; exit' TERM; : > up$SLURM_PROCID; sleep 600 & wait"
    (site.directory / "task").write_text(task)
    line = "srun sh task & until [ -e go ]; do sleep 0.05; done; kill $!; wait; exit 3"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(site.run, ["sbatch", "-WN2", "-o", "out", "--wrap", line], code=None)
        wait_for(lambda: len(list(site.directory.glob("up?"))) == 2, "both tasks")
        cluster.kill(primary := cluster.primary())
        assert site.run("squeue -h -o %T").stdout == "RUNNING\n"
        (site.directory / "go").touch()
        assert waiting.result().returncode == 3
    cluster.start_controller(primary)
    cluster.wait_until_healthy()
    assert {"ended 0", "ended 1"} <= set((site.directory / "out").read_text().splitlines())


def test_in_an_outage_no_list_is_printed(site, cluster):
    for name in cluster.addresses:
        cluster.signal(name, signal.SIGSTOP)
    try:
        for line in ("squeue -l", "sacct", "sinfo", "scontrol show job"):
            done = run(site, line, code=1, env={"XCE_TIMEOUT": "50ms"})
            assert done.stdout == "" and "primary" in done.stderr
    finally:
        for name in cluster.addresses:
            cluster.signal(name, signal.SIGCONT)
