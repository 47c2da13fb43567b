"""Which pending job goes to which worker, and why a job must wait."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xce.model.attempts import AttemptId
from xce.model.claims import CPU, MEMORY
from xce.model.commands import Placement, WorkerId
from xce.model.units import format_size
from xce.model.workers import WorkerState
from xce.state.job_table import Shape
from xce.state.tables import State

PLACEMENTS_PER_ENTRY = 500


@dataclass(slots=True)
class Room:
    """What a worker has left."""

    worker: WorkerId
    millicpus: int
    memory_bytes: int

    def fits(self, shape: Shape) -> bool:
        return shape.millicpus <= self.millicpus and shape.memory_bytes <= self.memory_bytes


def free_rooms(state: State, reachable: Iterable[str]) -> list[Room]:
    """`reachable` names the workers that the primary could send a start to now."""
    ledger, rooms = state.ledger, []
    for name in reachable:
        worker = state.workers.get(name)
        if worker and worker.state is WorkerState.OK and worker.journal:
            worker_id = WorkerId(name, worker.incarnation)
            rooms.append(Room(worker_id, ledger.free(name, CPU), ledger.free(name, MEMORY)))
    return rooms


def place(state: State, reachable: Iterable[str]) -> list[Placement]:
    """Go by queue priority, job priority and age. Each job takes the emptiest worker that fits.

    A job that does not fit holds nothing back: smaller ones behind it may start.
    """
    if not state.jobs.pending:
        return []
    rooms = [room for room in free_rooms(state, reachable) if room.millicpus]
    if not rooms:
        return []
    emptiest = [(-room.millicpus, position) for position, room in enumerate(rooms)]
    heapq.heapify(emptiest)
    line: list[tuple[int, int, int, Shape, Iterator[int]]] = []
    for shape, job_ids in state.jobs.pending.items():
        behind = iter(job_ids)
        queue = state.queues[shape.queue]
        line.append((-queue.priority, -shape.priority, next(behind), shape, behind))
    heapq.heapify(line)

    placements: list[Placement] = []
    # By CPUs wanted, once a search has failed. Rooms only shrink, so it spares the same search.
    most_memory: dict[int, int] = {}
    while line and emptiest[0][0] and len(placements) < PLACEMENTS_PER_ENTRY:
        queue_rank, job_rank, job_id, shape, behind = heapq.heappop(line)
        if shape.memory_bytes > most_memory.get(shape.millicpus, shape.memory_bytes):
            continue
        room = _take_room(rooms, emptiest, shape)
        if room is None:
            with_cpus = (each.memory_bytes for each in rooms if each.millicpus >= shape.millicpus)
            most_memory[shape.millicpus] = max(with_cpus, default=-1)
            continue  # Nor will the rest of this shape fit.
        number = len(state.jobs.rows[job_id].attempts) + 1
        placements.append(Placement(AttemptId(job_id, number), room.worker))
        if next_id := next(behind, 0):
            heapq.heappush(line, (queue_rank, job_rank, next_id, shape, behind))
    return placements


def _take_room(rooms: list[Room], emptiest: list[tuple[int, int]], shape: Shape) -> Room | None:
    tried, found = [], None
    while emptiest and not found and -emptiest[0][0] >= shape.millicpus:
        position = heapq.heappop(emptiest)[1]
        tried.append(position)
        if rooms[position].fits(shape):
            found = rooms[position]
            found.millicpus -= shape.millicpus
            found.memory_bytes -= shape.memory_bytes
    for position in tried:
        heapq.heappush(emptiest, (-rooms[position].millicpus, position))
    return found


def why_waiting(state: State, shape: Shape, rooms: list[Room]) -> str:
    if not rooms:
        return "no worker is available" if state.workers else "no worker has joined"
    if any(room.fits(shape) for room in rooms):
        return "about to be placed"
    ledger = state.ledger
    whole = [
        Room(room.worker, *(ledger.capacity(room.worker.name, each) for each in (CPU, MEMORY)))
        for room in rooms
    ]
    if large_enough := [room for room, size in zip(rooms, whole, strict=True) if size.fits(shape)]:
        return f"waiting for resources: {_shortfall(shape, large_enough)} free"
    return f"no available worker is large enough: {_shortfall(shape, whole)} on one"


def _shortfall(shape: Shape, rooms: list[Room]) -> str:
    if with_cpus := [room for room in rooms if room.millicpus >= shape.millicpus]:
        most = format_size(max(room.memory_bytes for room in with_cpus))
        return f"{format_size(shape.memory_bytes)} of memory wanted, at most {most}"
    wanted, most_cpus = shape.millicpus / 1000, max(room.millicpus for room in rooms) / 1000
    return f"{wanted:.10g} {'CPU' if wanted == 1 else 'CPUs'} wanted, at most {most_cpus:.10g}"
