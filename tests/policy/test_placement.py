from tests.state.machine import GIB, Machine
from xce.model.commands import ExpireWorkers
from xce.model.jobs import JobAction
from xce.policy.placement import free_rooms, place, why_waiting
from xce.state.job_table import Shape


def why(machine, job_id):
    state = machine.state
    return why_waiting(state, Shape.of(machine.job(job_id)), free_rooms(state, state.workers))


def test_jobs_start_by_queue_priority_then_job_priority_then_age():
    machine = Machine("[queues.normal]\n[queues.urgent]\npriority = 90")
    older, small = machine.submit(), machine.submit(millicpus=500)
    newer, favoured = machine.submit(), machine.submit(priority=5)
    urgent = machine.submit(queue="urgent", priority=-5)
    machine.join(cpus=8)
    assert [job_id for job_id, _ in machine.place()] == [urgent, favoured, older, small, newer]


def test_a_released_job_keeps_its_place_in_the_line():
    machine = Machine()
    first, _ = machine.submit(hold=True), machine.submit()
    machine.act(JobAction.RELEASE, first)
    machine.join(cpus=1)
    assert machine.place() == [(first, "w1")]


def test_jobs_spread_over_the_workers_that_have_both_the_cpus_and_the_memory():
    machine = Machine()
    machine.join("wide", cpus=3, memory_bytes=GIB)
    machine.join("deep", cpus=2, memory_bytes=8 * GIB)
    machine.submit(memory_bytes=2 * GIB)
    machine.submit(millicpus=4000)
    for _ in range(5):
        machine.submit()
    assert machine.place() == [(1, "deep"), (3, "wide"), (4, "wide"), (5, "wide"), (6, "deep")]
    assert machine.place() == []


def test_no_job_goes_to_a_worker_that_is_unreachable_unavailable_or_without_a_journal():
    machine = Machine()
    machine.submit()
    machine.do(ExpireWorkers((machine.join("silent"),)))
    machine.join("plain", journal="")
    machine.join("away")
    assert place(machine.state, ["silent", "plain"]) == []


def test_every_waiting_job_has_a_reason_that_fits_its_case():
    machine = Machine()
    job_id = machine.submit(millicpus=1500)
    assert why(machine, job_id) == "no worker has joined"
    machine.do(ExpireWorkers((machine.join(),)))
    assert why(machine, job_id) == "no worker is available"
    machine.join(cpus=2)
    assert why(machine, job_id) == "about to be placed"
    machine.place()
    assert why(machine, machine.submit()) == "waiting for resources: 1 CPU wanted, at most 0.5 free"
    assert why(machine, machine.submit(millicpus=3000)) == (
        "no available worker is large enough: 3 CPUs wanted, at most 2 on one"
    )
    assert "large enough: 2" in why(machine, machine.submit(memory_bytes=2 * GIB))
