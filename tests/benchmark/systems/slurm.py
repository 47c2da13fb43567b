"""Slurm: one controller, one node and a munged of their own, with no cgroup plugin."""

import asyncio
import contextlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from tests.benchmark.systems.base import SLOTS, System, attempt, output_of
from tests.processes.cluster import wait_for

SETTINGS = """
ClusterName=bench
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MaxArraySize=1000001
MaxJobCount=1000000
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs={slots}
PartitionName=jobs Nodes=node Default=YES
"""
# The high-throughput guide's sample lengthens the scheduler's delays, for thousands of slots.
# With 16 slots those delays are the limit, so they are removed.
TUNING = """
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmctldDebug=error
SlurmdDebug=error
"""
SUBMITTERS = 4


class Slurm(System):
    name = "Slurm"
    acknowledged = "in one controller's memory, which is saved within seconds"
    client = "an `sbatch` process for each submit"
    programs = ("sbatch", "squeue", "sinfo", "slurmctld", "slurmd", "munged")
    installation = "Install Debian's slurmctld, slurmd, slurm-client and munge."
    workloads = ("W1", "W2", "W2-array", "W3", "W5")
    tuned_workloads = ("W1", "W2", "W2-array", "W3")
    tuning = "sched/builtin with no delays, ten munge threads, no output files, a quiet log"
    is_slow = True
    pause_seconds = (0.25, 1.25)  # Its scheduler wakes once a second.

    def start(self, has_worker):
        # Slurm resolves addresses only on a host that has one besides 127.0.0.1.
        output_of("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        (self.directory / "spool").mkdir()
        path = self.directory / "slurm.conf"
        host = socket.gethostname().partition(".")[0]
        text = SETTINGS.format(host=host, directory=self.directory, slots=SLOTS)
        path.write_text(text + TUNING * self.is_tuned)
        self.environment = {"SLURM_CONF": str(path), "PATH": os.environ["PATH"]}
        self._start_munge()
        self.processes[0] = self.spawn("slurmctld", "slurmctld", "-D", env=self.environment)
        wait_for(lambda: attempt(_is_listening), "slurmctld to listen", 10)
        if has_worker:
            self.spawn("slurmd", "slurmd", "-D", "-N", "node", env=self.environment)
            wait_for(lambda: self._run("sinfo", "-h", "-o", "%T") == "idle\n", "the node", 15)
            # A new controller places nothing in its first seconds, which no workload should pay.
            self.check_succeeded([self._submit("/bin/true")])

    def _start_munge(self):
        key, address = self.directory / "munge.key", self.directory / "munge.socket"
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        self.spawn(
            "munged",
            *("munged", "--foreground", f"--key-file={key}", f"--socket={address}"),
            *(f"--{kind}-file={self.directory}/munge.{kind}" for kind in ("pid", "seed")),
            f"--num-threads={10 if self.is_tuned else 2}",
        )
        wait_for(address.exists, "munged to listen", 10)

    def _run(self, *command):
        return output_of(*command, env=self.environment, cwd=self.directory)

    def _sbatch(self, line, *options):
        output = ["--output=/dev/null"] * self.is_tuned
        return ["sbatch", "--parsable", *output, *options, f"--wrap={line}"]

    def _submit(self, line, *options):
        return self._run(*self._sbatch(line, *options)).strip()

    @contextlib.asynccontextmanager
    async def writer(self, in_flight):
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(in_flight) as pool:
            yield lambda: loop.run_in_executor(pool, self._submit, "/bin/true")

    def stored(self):
        return self._run("squeue", "-h", "-o", "%i").split()

    def submit_lines(self, lines):
        with ThreadPoolExecutor(SUBMITTERS) as pool:
            return list(pool.map(self._submit, lines))

    def submit_array(self, line_for, count):
        return [self._submit(line_for("$SLURM_ARRAY_TASK_ID"), f"--array=0-{count - 1}")]

    def check_succeeded(self, ids):
        def have_completed():
            rows = map(str.split, self._run("squeue", "-h", "-t", "all", "-o", "%F %T").split("\n"))
            found = {tuple(row) for row in rows if row and row[0] in ids}
            return found == {(job_id, "COMPLETED") for job_id in ids}

        wait_for(have_completed, "every job to complete", 30)

    def command_line(self):
        return self._sbatch("/bin/true"), self.environment


def _is_listening():
    with socket.create_connection(("127.0.0.1", 6817)):
        return True
