"""Debian's Slurm with two nodes and accounting. Start it only where there is just loopback."""

import os
import socket
import subprocess
from contextlib import contextmanager

from tests.processes.cluster import wait_for

PROGRAMS = ("sbatch", "slurmctld", "slurmd", "slurmdbd", "munged", "mariadbd", "mariadb-install-db")
PACKAGES = "slurmctld slurmd slurmdbd slurm-client munge mariadb-server-core mariadb-client-core"

SETTINGS = """
ClusterName=lab
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool-%n
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={directory}/munge.socket
AccountingStoreFlags=job_comment
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
DependencyParameters=kill_invalid_depend
MinJobAge=3600
FirstJobId={first_id}
NodeName=w1 NodeHostname={host} NodeAddr=127.0.0.1 Port=6821 CPUs=4 RealMemory=4096
NodeName=w2 NodeHostname={host} NodeAddr=127.0.0.1 Port=6822 CPUs=4 RealMemory=4096
PartitionName=normal Nodes=w[1-2] Default=YES
PartitionName=short Nodes=w2 MaxTime=30
"""
ACCOUNTING = """
AuthInfo=socket={directory}/munge.socket
DbdHost=localhost
SlurmUser=root
PidFile={directory}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_slurm(directory, first_id):
    """Gives the variables by which its commands find it."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this is not a bare namespace"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Slurm resolves addresses only on a host that has one besides 127.0.0.1.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    names = {"host": socket.gethostname().partition(".")[0], "directory": directory}
    names["first_id"] = first_id
    directory.mkdir()
    for name, text in {
        "slurm.conf": SETTINGS.format(**names).encode(),
        "slurmdbd.conf": ACCOUNTING.format(**names).encode(),
        "munge.key": os.urandom(128),
    }.items():
        (directory / name).write_bytes(text)
        (directory / name).chmod(0o600)
    variables = {"SLURM_CONF": str(directory / "slurm.conf"), "PATH": os.environ["PATH"]}
    processes = []

    def spawn(*command):
        with (directory / f"{command[0]}.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            processes.append(subprocess.Popen(command, env=variables, cwd=directory, **streams))

    def output(*command):
        return subprocess.run(command, env=variables, capture_output=True, check=False).stdout

    try:
        files = (f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed"))
        spawn("munged", "--foreground", f"--socket={directory}/munge.socket", *files)
        database = ("--no-defaults", f"--datadir={directory}/database", "--user=root")
        output("mariadb-install-db", *database)
        spawn("mariadbd", *database, "--skip-grant-tables", f"--socket={directory}/database.socket")
        wait_for(lambda: _listens(3306), "the database")
        spawn("slurmdbd", "-D")
        wait_for(lambda: _listens(6819), "slurmdbd")
        spawn("slurmctld", "-D")
        wait_for(lambda: _listens(6817), "slurmctld")
        for node in ("w1", "w2"):
            (directory / f"spool-{node}").mkdir()
            spawn("slurmd", "-D", "-N", node)
        wait_for(lambda: output("sinfo", "-h", "-o", "%T %D") == b"idle 2\n", "both nodes")
        yield variables
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
