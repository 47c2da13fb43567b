"""The commands of LSF's that list and control, on real controllers and workers."""

import json
import re

import psutil

from tests.processes.cluster import wait_for
from xce.model.units import parse_size

MIB = 2**20
TIME = r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d"


def words(done):
    return [line.split() for line in done.stdout.splitlines()]


def stat(site, job_id):
    return site.run(f"bjobs -noheader -o stat {job_id}").stdout.split()


def test_bjobs_lists_in_lsfs_columns(site):
    empty = site.run("bjobs")
    assert (empty.stdout, empty.stderr) == ("", "No unfinished job found\n")
    running = site.submit("bsub -J a_rather_long_name -n 2 -m w1 sleep 600")
    site.until(running, "running")
    waiting = site.submit("bsub -q short -J 'x[1-2]' -n 50 true")
    header, first, *rest = site.run("bjobs").stdout.splitlines()
    assert (
        header == "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME"
    )
    assert re.fullmatch(rf"{running} +\S+ +RUN   normal +\S+ +2\*w1 +\*long_name {TIME}", first)
    assert [(row.split()[0], row.split()[6]) for row in rest] == [
        (waiting, "x[1]"),
        (waiting, "x[2]"),
    ]
    assert words(site.run("bjobs -w -r"))[1][6] == "a_rather_long_name"
    reason = site.client.show(f"{waiting}.2").reason
    assert site.run("bjobs -p -J 'x[2]'").stdout.splitlines()[2:] == [f" {reason};"] and reason
    assert f"PENDING REASONS:\n {reason};" in site.run(f"bjobs -l {waiting}[2]").stdout
    assert words(site.run("bjobs -noheader -o 'jobid stat' -aJ '*rather*'")) == [[running, "RUN"]]
    assert words(site.run("bjobs -A"))[1][1::2] == ["x[1-2]", "2", "0", "0", "0"]
    chosen = site.run(["bjobs", "-m", "w1", "-o", "id:-5 name:3 exit_code slots delimiter='|'"])
    assert chosen.stdout == f"JOBID|JOB|EXIT_CODE|SLOTS\n{running:>5}|a_r|-|2\n"


def test_finished_and_unknown_jobs(site):
    done, failed = site.submit("bsub true"), site.submit("bsub exit 3")
    killed = site.submit("bsub -H true")
    site.run(f"bkill {killed}")
    site.client.wait_all([done, failed])
    listed = site.run(f"bjobs -noheader -o 'stat exit_code' {done} 999999 {failed}", code=255)
    assert (listed.stdout, listed.stderr) == ("DONE -\nEXIT 3\n", "Job <999999> is not found\n")
    answer = json.loads(
        site.run(f"bjobs -o 'JOBID EXIT_REASON' -json -a {failed} {killed} 999999").stdout
    )
    reason = f"TERM_OWNER: {site.client.show(killed).reason}"
    assert answer == {
        "COMMAND": "bjobs",
        "JOBS": 3,
        "RECORDS": [
            {"JOBID": failed, "EXIT_REASON": ""},
            {"JOBID": killed, "EXIT_REASON": reason, "reason": reason},
            {"JOBID": "999999", "ERROR": "Job <999999> is not found"},
        ],
    }
    assert "Exited with exit code 3." in site.run(f"bjobs -UF {failed}").stdout
    assert "is not a field" in site.run("bjobs -o colour", code=255).stderr


def test_the_history_answers_once_jobs_are_forgotten(site):
    job_id = site.submit("bsub -J 'past[1-2]' -P chip 'exit $((LSB_JOBINDEX - 1))'")
    site.client.wait(job_id)
    wait_for(lambda: site.client.prune() >= 0 and not site.client.jobs(all=True, name="past"))
    assert stat(site, job_id) == ["DONE", "EXIT"]
    assert [row[2] for row in words(site.run("bhist -e -J past"))[2:]] == ["past[2]"]
    long = site.run(f"bhist -l -UF {job_id}[1]").stdout
    assert f"Job <{job_id}[1]>, Job Name <past[1]>" in long and "Project <chip>" in long
    assert re.search(r"Dispatched to <w\d>(.|\n)*Done successfully(.|\n)*PEND +PSUSP", long)
    assert site.run("bhist", code=255).stderr == "No matching job found\n"


def test_a_name_stays_text(site):
    job_id = site.submit(["bsub", "-H", "-J", "a\x1b[2J\n9 DONE", "true"])
    for command in ("bjobs -w", "bjobs -l", "bhist -l", "bhist -w", "bjobs -o name"):
        text = site.run(f"{command} {job_id}").stdout
        assert "\x1b" not in text and "\n9 DONE" not in text


def test_stop_resume_requeue_and_kill(site):
    job_id = site.submit(
        ["bsub", "-J", "work[1-2]%1", "trap 'echo got' USR1; echo up; while :; do sleep 600; done"]
    )
    wait_for(lambda: site.until(f"{job_id}.1", "running") and site.client.logs(f"{job_id}.1"))
    assert site.run(f"bstop {job_id}").stdout == f"Job <{job_id}> is being stopped\n"
    assert stat(site, job_id) == ["USUSP", "PSUSP"]
    assert words(site.run("bjobs -A"))[1][-3:] == ["0", "1", "1"]
    assert sorted(row[6:8] for row in words(site.run("bhosts -noheader"))) == [
        ["0", "0"],
        ["0", "1"],
    ]
    site.run(f"bresume {job_id}")
    assert stat(site, job_id) == ["RUN", "PEND"]
    assert site.run(f"bkill -s USR1 {job_id}[1]").stdout == f"Job <{job_id}[1]> is being signaled\n"
    wait_for(lambda: b"got" in site.client.logs(f"{job_id}.1"))
    assert site.run(f"bpeek {job_id}[1]").stdout.startswith("<< output from stdout >>\nup\n")
    assert "Not yet started" in site.run(f"bpeek {job_id}[2]", code=255).stderr
    site.run(f"bkill {job_id}[2]")
    site.run(f"brequeue -H {job_id}")
    site.until(f"{job_id}.1", "held")
    assert stat(site, job_id) == ["PSUSP", "EXIT"]
    site.run(f"brequeue -e -H {job_id}")
    assert stat(site, job_id) == ["PSUSP", "PSUSP"]
    site.run(f"bkill {job_id}")
    again = site.run(f"bkill {job_id} 999999", code=255)
    assert (
        again.stderr
        == f"Job <{job_id}>: Job has already finished\nJob <999999>: No matching job found\n"
    )


def test_filters_choose_what_is_killed(site):
    a, b, c, d, e = (
        site.submit(f"bsub -H {more} true")
        for more in ("-J a?", "-J a?", "-J ab", "-q short", "-q short")
    )

    def killed(options):
        return re.findall(r"<(\d+)>", site.run(f"bkill {options}").stdout)

    site.run("bkill", code=255)
    assert "-J is empty" in site.run("bkill -J '' 0", code=255).stderr
    assert (killed("-J a?"), killed("-q short"), killed("0")) == ([a, b], [e], [c, d])
    assert site.client.jobs() == []


def test_no_filter_is_wider_than_it_reads(site):
    kept = site.submit("bsub -H -J 'kept[1-2]' -P chip true")
    running = site.until(site.submit("bsub -q short -m w2 sleep 600"), "running").id
    for options in (
        f"-J other {kept}",
        f"-m w1 {running}",
        "-J '[2]'",
        "-J a -J kept",
        "-s USR1 -P chip 0",
    ):
        site.run(f"bkill {options}", code=255)
    for options in ("-q Short", "-m w9", f"{kept} -l -o stat"):
        assert site.run(f"bjobs {options}", code=255).stdout == ""
    listed = site.run("bjobs -noheader -o jobid -q 'normal short' -m second -u all")
    assert listed.stdout.split() == [running]
    assert "999999" in site.run(f"bhist {kept} 999999", code=255).stderr
    assert site.run("bkill -P default 0").stdout == f"Job <{running}> is being terminated\n"
    assert site.client.show(kept).counts["held"] == 2


def test_bmod_shares_the_jobs_amounts_out_again(site):
    first = site.submit("bsub -H true")
    job_id = site.submit(f"bsub -H -n 2 -M 400 -R rusage[mem=800] -w {first} true")
    done = site.run(f"bmod -n 4 -q short -W 5 -J new -wn {job_id}")
    assert done.stdout == f"Parameters of job <{job_id}> are being changed\n"
    job = site.client.show(job_id)
    assert (job.min_tasks, job.mem, job.require) == (4, 100 * MIB, "rusage[mem=200M]")
    assert (job.queue, job.time_limit_ms, job.name, job.after) == ("short", 300_000, "new", None)
    assert "-o is not supported" in site.run(f"bmod -o file {job_id}", code=255).stderr
    site.run(f"bmod -R 'span[ptile=2] rusage[mem=400/host]' {job_id}")
    assert site.client.show(job_id).require == "span[ptile=2] rusage[mem=200M]"
    assert "GPUs" in site.run(f"bmod -R rusage[ngpus_physical=2] {job_id}", code=255).stderr
    array = site.submit("bsub -H -J 'a[1-9]%2' true")
    site.run(f"bmod -J %5 {array}")
    assert site.client.show(array).array_cap == 5


def test_bwait_and_following_output(site):
    job_id = site.submit("bsub -J awaited 'echo out; echo err >&2; exit 2'")
    site.run(["bwait", "-w", f"exit({job_id}, 2) && ended(await*) && !done({job_id})"])
    assert "never satisfied" in site.run(f"bwait -w 'done({job_id})'", code=1).stderr
    assert "No matching job" in site.run("bwait -w 'done(nobody)'", code=255).stderr
    followed = site.run(f"bpeek -f {job_id}")
    assert (followed.stdout, followed.stderr) == ("<< output from stdout >>\nout\n", "err\n")
    assert site.run(f"bpeek {job_id}").stdout.endswith("out\n\n<< output from stderr >>\nerr\n")


def test_queues_and_badmin(site):
    site.submit("bsub -H -q short true")
    header, short, normal = words(site.run("bqueues"))
    assert " ".join(header) == "QUEUE_NAME PRIO STATUS MAX JL/U JL/P JL/H NJOBS PEND RUN SUSP"
    assert (" ".join(short), normal[0]) == ("short 50 Open:Active 3 - - - 1 1 0 0", "normal")
    assert site.run("badmin qclose -C repairs short").stdout == "Queue <short> is closed\n"
    site.run("badmin qinact short")
    long = site.run("bqueues -l short").stdout
    assert all(each in long for each in ("Closed:Inact", "For quick checks", "60.0 min"))
    site.run("bsub -q short true", code=255)
    site.run("badmin qopen all")
    site.run("badmin qact short")
    assert words(site.run("bqueues -noheader -o status short")) == [["Open:Active"]]
    assert "xce config apply" in site.run("badmin reconfig", code=255).stderr


def test_hosts_and_badmin(site):
    site.until(site.submit("bsub -n 4 -m w1 sleep 600"), "running")
    assert site.run("badmin hclose -C fan w2").stdout == "Close <w2> ...... done\n"
    assert [" ".join(row) for row in words(site.run("bhosts -w"))] == [
        "HOST_NAME STATUS JL/U MAX NJOBS RUN SSUSP USUSP RSV",
        "w1 closed_Full - 4 4 4 0 0 0",
        "w2 closed_Adm - 4 0 0 0 0 0",
    ]
    assert "fan" in site.run("bhosts -l second").stdout
    site.run("badmin hopen w2")
    assert words(site.run("bhosts w2"))[1][:2] == ["w2", "ok"]
    assert words(site.run("lshosts w1"))[1][4:6] == ["4", "4.0G"]
    header, row = words(site.run("lsload w1"))
    assert " ".join(header) == "HOST_NAME status r15s r1m r15m ut pg ls it tmp swp mem"
    assert row[1] == "ok" and row[5].endswith("%")
    assert 0 < parse_size(row[-1]) <= psutil.virtual_memory().total
    assert "is no host" in site.run("lsload w9", code=255).stderr


def test_the_cluster_is_named_as_its_files_are(site):
    assert site.run("lsid").stdout.endswith(f"is lab\nMy master name is {site.cluster.primary()}\n")
    assert words(site.run("lsclusters"))[1][:2] == ["lab", "ok"]
    settings = dict(row[::2] for row in words(site.run("badmin showconf mbd"))[1:])
    assert settings["LSF_CONFDIR"] == str(site.home / "lsf")
    assert (site.home / "lsf/lsbatch/lab/configdir/lsb.params").is_file()
