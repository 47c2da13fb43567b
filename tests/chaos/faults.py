"""Each fault is a generator: it strikes, yields what it did, and heals when it is resumed.

One that finds no target, because an overlapping fault has taken them all, yields None.
"""

import signal
from functools import partial
from itertools import product

from tests.chaos import damage
from tests.chaos.checks import require
from tests.chaos.network import CLIENTS


def _awake(run, names):
    cluster = run.cluster
    return [name for name in names if name in cluster.processes and name not in cluster.frozen]


def _primary(run, random):
    return _awake(run, [run.observer.primary])


def _standbys(run, random):
    names = _awake(run, [name for name in run.cluster.addresses if name != run.observer.primary])
    random.shuffle(names)
    return names[: random.randint(1, len(run.cluster.addresses) // 2)]


def _controller(run, random):
    return (random.random() < 0.6 and _primary(run, random)) or _standbys(run, random)[:1]


def _all_controllers(run, random):
    return _awake(run, run.cluster.addresses)


def _agents(run, random):
    names = _awake(run, run.cluster.workers)
    random.shuffle(names)
    return names[: random.choice([1, 1, 2])]


def _end(choose, number, run, random):
    cluster, names = run.cluster, choose(run, random)
    for name in names:  # All at once, before any is waited for.
        cluster.signal(name, number)
    for name in names:
        code = cluster.processes.pop(name).wait(30)
        expected = 0 if number == signal.SIGTERM else -number
        require(code == expected, f"{name} exited with {code} after {number.name}")
    yield ", ".join(names) or None
    for name in names:
        cluster.restart(name)


def _freeze(choose, run, random):
    cluster, names = run.cluster, choose(run, random)
    cluster.frozen.update(names)
    for name in names:
        cluster.signal(name, signal.SIGSTOP)
    yield ", ".join(names) or None
    cluster.frozen.difference_update(names)
    for name in names:
        cluster.signal(name, signal.SIGCONT)


def _partition(run, random):
    cluster = run.cluster
    controllers = list(cluster.addresses)
    # Clients that reach both sides are those that a deposed primary could mislead.
    others = [*cluster.workers, *[CLIENTS] * (random.random() < 0.25)]
    inside = {*_controller(run, random), *random.sample(controllers, len(controllers) // 2 - 1)}
    inside = inside or {random.choice(controllers)}
    inside.update(name for name in others if random.random() < 0.3)
    outside = {*controllers, *others} - inside
    with cluster.network.cut([*product(inside, outside), *product(outside, inside)]):
        yield f"{', '.join(sorted(inside))} | {', '.join(sorted(outside))}"


def _one_way_partition(run, random):
    (name,) = _controller(run, random) or [random.choice(list(run.cluster.addresses))]
    others = [each for each in run.cluster.addresses if each != name]
    others = random.sample(others, random.choice([1, len(others), len(others)]))
    is_deaf, passes = random.random() < 0.5, random.random() < 0.7
    pairs = [(other, name) if is_deaf else (name, other) for other in others]
    with run.cluster.network.cut(pairs, passes_acknowledgements=passes):
        links = ", ".join(f"{sender} to {receiver}" for sender, receiver in pairs)
        yield f"{'data' if passes else 'packets'} from {links}"


def _cut_off_worker(run, random):
    worker, controllers = random.choice(list(run.cluster.workers)), run.cluster.addresses
    pairs = [pair for name in controllers for pair in ((worker, name), (name, worker))]
    with run.cluster.network.cut(pairs):
        yield worker


def _full_disk(run, random):
    cluster = run.cluster
    # A controller that has no room for a new data directory exits, and says why.
    names = [name for name in cluster.addresses if name != cluster.repairing]
    names.sort(key=lambda name: random.random() - 0.4 * (name == run.observer.primary))
    names = names[: random.choice([1, 1, 1, len(names)])]
    # Again and again, since a controller makes room when it trims its log.
    chores = [partial(cluster.fill_disk, name) for name in names]
    run.chores += chores
    run.check()
    yield ", ".join(names)
    run.chores = [chore for chore in run.chores if chore not in chores]
    for name in names:
        cluster.free_disk(name)


def _damage(harm, run, random):
    """The controller is started again at once, so that a second fault meets its repair."""
    cluster = run.cluster
    run.wait_until_healthy()
    (name,) = _controller(run, random)
    run.until(lambda: any(cluster.data(name).glob("*/*.snapshot")), f"a snapshot on {name}")
    cluster.kill(name)
    what = harm(cluster.data(name), random)
    cluster.repairing = name
    cluster.restart(name)
    run.until(lambda: "listens on" in cluster.log_since_start(name), f"{name} to start")
    if harm is not damage.wipe:
        said = cluster.log_since_start(name).partition("listens on")[0]
        is_named = any(
            str(cluster.data(name)) in line and "cut short" not in line for line in said.split("\n")
        )
        require(is_named, f"{name} started without naming its damage ({what})")
    yield f"{name}: {what}"


DAMAGE = {
    "flip a byte of the log": partial(_damage, damage.flip_log_byte),
    "flip a byte of a snapshot": partial(_damage, damage.flip_snapshot_byte),
    "delete a segment": partial(_damage, damage.delete_segment),
    "wipe a directory": partial(_damage, damage.wipe),
}
FAULTS = {
    "SIGKILL the primary": partial(_end, _primary, signal.SIGKILL),
    "SIGKILL standbys": partial(_end, _standbys, signal.SIGKILL),
    "SIGKILL all controllers": partial(_end, _all_controllers, signal.SIGKILL),
    "SIGKILL agents": partial(_end, _agents, signal.SIGKILL),
    "SIGTERM a controller": partial(_end, _controller, signal.SIGTERM),
    "SIGTERM agents": partial(_end, _agents, signal.SIGTERM),
    "SIGSTOP a controller": partial(_freeze, _controller),
    "SIGSTOP agents": partial(_freeze, _agents),
    "partition": _partition,
    "one-way partition": _one_way_partition,
    "cut off a worker": _cut_off_worker,
    "full disk": _full_disk,
    **DAMAGE,
}
