"""Real daemons, each on a host of its own, and each controller on a small disk of its own."""

import contextlib
import errno
import shutil

from tests.chaos.isolation import system
from tests.chaos.network import Network
from tests.processes.cluster import Cluster
from xce.storage.identity import SET_ASIDE_PREFIX

DISK_MEBIBYTES = 32
# The history grows by about 1 MiB a minute, and a repair keeps the old one beside the new.
DISK_MEBIBYTES_PER_MINUTE = 4
WORKERS = 2


class ChaosCluster(Cluster):
    def __init__(self, directory, controllers, seconds):
        # The base class would found the cluster on loopback.
        names = [f"c{number}" for number in range(1, controllers + 1)]
        workers = [f"w{number}" for number in range(1, WORKERS + 1)]
        self.directory, self.config = directory, directory / "config" / "client.toml"
        self.processes, self.workers, self._clients = {}, dict.fromkeys(workers, ()), []
        self._port_claims = {}
        self.frozen = set()
        self._log_starts = {}
        self.repairing = None

        # One mount holds the others, so that no mount point is left in a kept directory.
        self._mounts = directory / "live"
        self._mount(self._mounts, "256m")
        self.network = Network(self._mounts / "hosts", names + workers)
        self.addresses = {name: f"{self.network.hosts[name]}:7301" for name in names}
        mebibytes = DISK_MEBIBYTES + round(DISK_MEBIBYTES_PER_MINUTE * seconds / 60)
        for name in names:
            self._mount(self._mounts / name, f"{mebibytes}m")
        founders = [f"--controller={name}={address}" for name, address in self.addresses.items()]
        self.xce("init", self.config.parent, "--name", "chaos", *founders)

    def data(self, name):
        return self._mounts / name / "data"

    def spawn(self, name, *arguments):
        path = self.directory / f"{name}.log"
        self._log_starts[name] = path.stat().st_size if path.exists() else 0
        super().spawn(name, *arguments, prefix=self.network.enter(name))

    def log_since_start(self, name):
        with (self.directory / f"{name}.log").open("rb") as log:
            log.seek(self._log_starts[name])
            return log.read().decode(errors="replace")

    def restart(self, name):
        if name in self.addresses:
            self.start_controller(name)
        else:
            self.start_worker(name, wait=False)

    def exits(self):
        """Those that were not told to end, since `kill` takes a process off the list."""
        codes = {name: process.poll() for name, process in self.processes.items()}
        return {name: code for name, code in codes.items() if code is not None}

    def fill_disk(self, name):
        with self._filler(name).open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free_disk(self, name):
        self._filler(name).unlink()

    def discard_set_aside(self, name):
        """As an operator would after a repair, or a long run's would fill the disk."""
        for path in self.data(name).glob(f"{SET_ASIDE_PREFIX}*"):
            shutil.rmtree(path)
        for path in self.data(name).glob("*/*.damaged"):
            path.unlink(missing_ok=True)

    def stop(self):
        for name in list(self.processes):
            self.kill(name)

    def save_data(self):
        for name in (*self.addresses, *self.workers):
            with contextlib.suppress(OSError):  # A keeper's socket can't be copied.
                shutil.copytree(self.data(name), self.directory / "data" / name)

    def _filler(self, name):
        return self._mounts / name / "filler"

    @staticmethod
    def _mount(path, size):
        path.mkdir()
        system("mount", "-t", "tmpfs", "-o", f"size={size},mode=0700", "xce-chaos", path)
