from tests.state.machine import OTHER_USER, USER, Machine, spec
from xce.model.commands import Forget, SubmitJob
from xce.model.errors import Status
from xce.model.identity import RequestId
from xce.model.messages import Submitted
from xce.state.image import Image, restore

SUBMIT = SubmitJob(spec())


def request(sequence=1, *, client=7, began_lsn=0, oldest_open=1):
    return RequestId(client, sequence, began_lsn, oldest_open)


def test_a_repeated_request_gets_its_first_result_even_after_a_snapshot():
    machine = Machine()
    assert [machine.do(SUBMIT, USER, request(n)).job_id for n in (2, 1, 2)] == [1, 2, 1]
    machine.state = restore(Image.of(machine.state).blocks())
    assert machine.do(SUBMIT, USER, request(1)) == Submitted(2)
    assert len(machine.state.jobs.rows) == 2


def test_a_request_id_with_another_payload_or_user_is_an_error():
    machine = Machine()
    machine.do(SUBMIT, USER, request())
    assert machine.do(SubmitJob(spec(name="other")), USER, request()).status is Status.CONFLICT
    assert machine.do(SUBMIT, OTHER_USER, request()).status is Status.FORBIDDEN
    assert len(machine.state.jobs.rows) == 1


def test_results_that_the_client_has_closed_are_dropped_and_never_run_again():
    machine = Machine()
    for sequence in range(1, 50):
        machine.do(SUBMIT, USER, request(sequence, oldest_open=sequence))
    assert len(machine.state.clients.results) == 1
    assert machine.do(SUBMIT, USER, request(3, oldest_open=3)).status is Status.CONFLICT


def test_a_retry_from_a_forgotten_client_is_refused_and_not_run_again():
    machine = Machine()
    machine.do(SUBMIT, USER, request())
    machine.do(Forget(clients=(7,)))
    machine.state = restore(Image.of(machine.state).blocks())
    assert machine.state.clients.results == {}
    assert machine.do(SUBMIT, USER, request()).status is Status.CLIENT_FORGOTTEN
    newcomer = request(client=8, began_lsn=machine.state.lsn)
    assert machine.do(SUBMIT, USER, newcomer) == Submitted(2)


def test_a_client_cannot_escape_the_horizon_by_claiming_to_begin_in_the_future():
    assert Machine().do(SUBMIT, USER, request(began_lsn=10**9)).status is Status.CLIENT_FORGOTTEN
