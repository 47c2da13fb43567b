"""An admin who resizes the cluster, checks it and restores backups, while the faults go on."""

from tests.simulator.cluster import address_of
from tests.simulator.controller import DATA
from xce.model import admin_messages as admin
from xce.model.backups import RestoreStep
from xce.model.errors import NoPrimary
from xce.model.messages import Done
from xce.storage.backup_files import read_backup
from xce.storage.identity import BACKUPS

PATIENCE_MS = 10**7


def stage(info, blocks):
    """A script: it yields requests, and is sent their answers."""
    answer = yield admin.Restore(RestoreStep.BEGIN, info)
    for position, block in enumerate([*blocks, b""]):
        answer = yield admin.Restore(RestoreStep.ADD_BLOCK, info, position, block)
    return answer


def find_backup(cluster, info):
    """Fetch a backup from any controller that has it whole."""
    path = DATA / BACKUPS / f"{info.id}.backup"
    holder = next((each for each in cluster.controllers.values() if each.files.exists(path)), None)
    return holder and list(read_backup(path, holder.files)[1])


def perform(client, script, then=None, answer=None):
    """Run a script on a client, alongside whatever else happens."""
    assert not isinstance(answer, NoPrimary)
    try:
        request = script.send(answer)
    except StopIteration as end:
        if then:
            then(end.value)
    else:
        client.begin(request, lambda result: perform(client, script, then, result))


class Admin:
    """Does one thing at a time, as a careful person would."""

    def __init__(self, cluster, keep_jobs):
        self.cluster, self.random = cluster, cluster.world.random
        self.client = cluster.new_client(timeout_ms=PATIENCE_MS)
        self.is_busy = False
        self.restore_began = None  # The step at which the first commit was asked for.
        self._keep_jobs = keep_jobs
        self._backups = []

    def begin(self, script):
        if self.is_busy:
            return False
        self.is_busy = True
        perform(self.client, script, lambda _: setattr(self, "is_busy", False))
        return True

    def add(self):
        name = f"c{len(self.cluster.controllers) + 1}"
        controller = self.cluster.new_controller(name)
        self.cluster.world.after(self.random.choice([0, 500]), controller.start)
        yield admin.AddMember(name, address_of(name))

    def remove(self, name):
        answer = yield admin.RemoveMember(name)
        if isinstance(answer, Done) and self.random.random() < 0.5:
            self.cluster.controllers[name].crash()

    def transfer(self, name):
        yield admin.TransferPrimary(name)

    def tidy(self):
        answer = yield self.random.choice(
            [admin.TakeSnapshot(), admin.TakeDigest(), admin.ReconcileWorkers(), admin.PruneJobs(0)]
        )
        if isinstance(answer, admin.Digest):
            assert answer.digest == self.cluster.checker.digests[answer.lsn]

    def back_up_or_restore(self):
        random = self.random
        if not self._backups or random.random() < 0.4:
            answer = yield admin.CreateBackup()
            made = answer.backups[0].info if isinstance(answer, admin.BackupList) else None
            if blocks := made and find_backup(self.cluster, made):
                self._backups.append((made, blocks))
            return
        info, blocks = random.choice(self._backups)
        assert (yield from stage(info, blocks)).jobs == info.jobs
        if (job_id := random.randint(1, 20)) not in self._keep_jobs:
            yield admin.Restore(RestoreStep.DROP_JOBS, job_ids=(job_id,))
        step = random.choice([RestoreStep.COMMIT, RestoreStep.COMMIT, RestoreStep.ABORT])
        if step is RestoreStep.COMMIT:
            self.restore_began = self.restore_began or self.cluster.world.steps
        assert (yield admin.Restore(step)).backup == info
