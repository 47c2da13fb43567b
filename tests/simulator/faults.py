"""Everything that goes wrong in a random run. Each run switches on its own few kinds."""

from tests.simulator.controller import DATA
from wal import segment
from xce.storage.identity import IDENTITY, LOG, SNAPSHOTS

_CHOOSY = {f"_fault_{name}" for name in ("wipe", "flip_bit", "back_up_or_restore")}


class Faults:
    def __init__(self, cluster, admin):
        self._admin = admin
        self._has_lost_disk = False
        self.cluster, self.world, self.random = cluster, cluster.world, cluster.world.random
        self.is_running = True
        self.counts = {}
        kinds = [getattr(self, name) for name in dir(self) if name.startswith("_fault_")]
        self._kinds = self.random.sample(kinds, self.random.randint(2, len(kinds)))
        # These need a whole cluster or several steps, which the others rarely leave.
        self._kinds += [kind for kind in self._kinds if kind.__name__ in _CHOOSY] * 3
        self._pause_ms = self.random.choice([200, 600, 1500])
        self._undo = {}
        self._strike()

    def heal(self):
        self.is_running = False
        for action in list(self._undo.values()):
            action()
        self._undo.clear()
        self.cluster.network.heal()
        self.cluster.network.disorder = 0
        self.restart_all()

    def restart_all(self):
        for process in (*self._members(), *self.cluster.workers.values()):
            process.start()

    def _strike(self):
        if self.is_running:
            kind = self.random.choice(self._kinds)
            name = kind.__name__.removeprefix("_fault_")
            self.counts[name] = self.counts.get(name, 0) + (kind() is not False)
            self.world.after(self.random.randint(0, self._pause_ms), self._strike)

    def _later(self, action):
        key = object()
        self._undo[key] = action
        delay_ms = self.random.choice([5, 100, 100, 600, 600, 1500, 3500, 7000])
        self.world.after(delay_ms, self._run_undo, key)

    def _run_undo(self, key):
        if action := self._undo.pop(key, None):
            action()

    def _set_for_a_while(self, target, name, value, normal):
        self.world.trace("fault", f"{name} = {value}")
        setattr(target, name, value)
        self._later(lambda: setattr(target, name, normal))

    def _members(self):
        return list(self.cluster.controllers.values())

    def _controller(self):
        primary = self.cluster.primary
        return (
            primary
            if primary and self.random.random() < 0.5
            else self.random.choice(self._members())
        )

    def _worker(self):
        return self.random.choice(list(self.cluster.workers.values()))

    def _anyone(self):
        cluster = self.cluster
        return self.random.choice([*self._members(), *cluster.workers.values(), *cluster.clients])

    # Processes and clocks

    def _fault_crash(self):
        controller = self._controller()
        controller.crash(power=self.random.random() < 0.6)
        self._later(controller.start)

    def _fault_blackout(self):
        for controller in self._members():
            controller.crash(power=True)
            self._later(controller.start)

    def _fault_graceful_stop(self):
        self._controller().stop()
        self._later(self.restart_all)

    def _fault_freeze(self):
        process = self.random.choice([self._controller(), self._controller(), self._worker()])
        process.freeze()
        self._later(process.thaw)

    def _fault_worker_crash(self):
        worker = self._worker()
        self.random.choice(
            [
                worker.crash,
                worker.crash,
                lambda: worker.crash(keeper=True),
                lambda: worker.crash(power=True),
                worker.wipe,
            ]
        )()
        self._later(worker.start)

    def _fault_wall_clock_jump(self):
        jump_ms = self.random.choice([-1, 1]) * self.random.choice([500, 60_000, 10**7])
        self._set_for_a_while(self._controller(), "wall_offset_ms", jump_ms, 0)

    # The network

    def _cut_for_a_while(self, pairs):
        network = self.cluster.network
        pairs = [pair for pair in pairs if pair not in network.cuts]
        for pair in pairs:
            network.cut(*pair, one_way=True)
        self._later(lambda: network.cuts.difference_update(pairs))

    def _fault_partition(self):
        cluster = self.cluster
        names = [
            each.name for each in (*self._members(), *cluster.workers.values(), *cluster.clients)
        ]
        side = {self._controller().name, *(name for name in names if self.random.random() < 0.3)}
        across = [
            (one, other) for one in names for other in names if (one in side) != (other in side)
        ]
        self._cut_for_a_while(across)

    def _fault_one_way_cut(self):
        name, is_deaf = self._controller().name, self.random.random() < 0.5
        others = [each.name for each in self._members() if self.random.random() < 0.8]
        self._cut_for_a_while([(other, name) if is_deaf else (name, other) for other in others])

    def _fault_cut_worker(self):
        worker = self._worker().name
        for_each = [((worker, each.name), (each.name, worker)) for each in self._members()]
        self._cut_for_a_while([pair for pairs in for_each for pair in pairs])

    def _fault_reset_connection(self):
        ends = list(self._anyone().ends.values())
        for end in self.random.sample(ends, min(len(ends), 2)):
            self.cluster.network.reset(end)

    def _fault_disorder(self):
        self._set_for_a_while(self.cluster.network, "disorder", self.random.choice([0.05, 0.4]), 0)

    def _fault_slow_network(self):
        self._set_for_a_while(
            self.cluster.network, "latency_ms", (1, self.random.choice([30, 250])), (1, 2)
        )

    # Disks

    def _fault_slow_disk(self):
        self._set_for_a_while(
            self._controller(), "sync_ms", (5, self.random.choice([50, 600])), (1, 3)
        )

    def _fault_slow_snapshots(self):
        self._set_for_a_while(self._controller(), "snapshot_ms", (50, 900), (1, 5))

    def _fault_stalled_disk(self):
        self._set_for_a_while(self._controller(), "is_disk_stalled", True, False)

    def _any_disk(self):
        return self.random.choice(
            [self._controller(), self._controller(), self._worker().keeper]
        ).files

    def _fault_full_disk(self):
        self._set_for_a_while(self._any_disk(), "free_bytes", self.random.randint(0, 600), None)

    def _fault_failed_sync(self):
        self._set_for_a_while(self._any_disk(), "failing_syncs", 1, 0)
        self._later(self.restart_all)

    def _voters_if_whole(self):
        """Return the members, if all vote under the incarnation that they run as."""
        cluster, primary = self.cluster, self.cluster.primary
        leadership = primary and primary.raft.leadership  # Gone a moment before the role is.
        if self._admin.is_busy or not leadership or not leadership.may_change_membership:
            return []
        members = primary.raft.log.membership.members
        nodes = [cluster.controllers[member.name] for member in members]
        is_whole = primary.raft.term == max(cluster.checker.leaders) and all(
            member.voter and node.is_up and node.raft.me == member.peer
            for member, node in zip(members, nodes, strict=True)
        )
        self._has_lost_disk &= not is_whole
        return nodes if is_whole else []

    def _victim(self):
        """Any loss is safe, but only that of a minority lets the cluster go on afterwards."""
        voters = self._voters_if_whole()
        # Cut off and empty, a lone founder would found again: its file must list its peers by then.
        able = [each for each in voters if [each.name] != list(self.cluster.founders)]
        self._has_lost_disk |= len(voters) >= 3
        return self.random.choice(able) if len(voters) >= 3 else None

    def _fault_wipe(self):
        if not (controller := self._victim()):
            return False
        controller.wipe()
        self._later(controller.start)
        return True

    def _fault_flip_bit(self):
        if not (controller := self._victim()):
            return False
        controller.crash(power=True)
        contents = {
            path: data
            for path, data in controller.files.contents(DATA).items()
            if path.parts[2] in (IDENTITY, LOG, SNAPSHOTS) and path.suffix != ".partial"
        }
        path = self.random.choice(sorted(contents))
        size = len(contents[path])
        if path.parent.name == LOG:
            # Damage to the very last batch passes for a torn write: a stated risk, tested apart.
            salt = segment.decode_header(path, contents[path]).salt
            batches = [
                each
                for each in segment.scan(contents[path], salt)
                if isinstance(each, segment.Batch)
            ]
            size = batches[-1].offset
        offset = self.random.randrange(size)
        self.world.trace(controller.name, f"A BIT FLIPS in {path} at {offset}")
        controller.files.flip_bit(path, offset)
        self._later(controller.start)
        return True

    # Admins

    def _names_to_resize(self):
        """Members may be down or cut off, but none may be waiting for a repair."""
        primary = self.cluster.primary
        if primary is None or (not self._voters_if_whole() and self._has_lost_disk):
            return []
        return [member.name for member in primary.raft.log.membership.members]

    def _fault_add_controller(self):
        return 0 < len(self._names_to_resize()) < 6 and self._admin.begin(self._admin.add())

    def _fault_remove_controller(self):
        # A worker that was away for every change can find the cluster only through a founder.
        names = self._names_to_resize()
        founders = [name for name in names if name in self.cluster.founders]
        removable = [name for name in names if [name] != founders]
        return bool(removable) and self._admin.begin(
            self._admin.remove(self.random.choice(removable))
        )

    def _fault_transfer(self):
        return self._admin.begin(self._admin.transfer(self.random.choice(self._members()).name))

    def _fault_tidy(self):
        return self._admin.begin(self._admin.tidy())

    def _fault_back_up_or_restore(self):
        return self._admin.begin(self._admin.back_up_or_restore())
