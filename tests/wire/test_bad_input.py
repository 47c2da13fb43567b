"""Bytes that are no frame, values that cannot travel, and what newer peers may send."""

import signal
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.raw import body_of, raw_frame, with_union_tag
from tests.wire.strategies import frames, quick
from xce.model import limits
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.jobs import JobAction, JobFilter, JobSpec
from xce.model.messages import (
    ControlJobs,
    Credentials,
    ListJobs,
    Ping,
    Reply,
    Request,
    Submit,
    Submitted,
    Unsupported,
)
from xce.wire.bounds import VALUES_PER_REQUEST
from xce.wire.codec import decode, encode
from xce.wire.frames import BadFrame


def outcome(data):
    """Any other exception fails the test."""
    try:
        return type(decode(data))
    except BadFrame:
        return BadFrame


@quick(100)
@given(frames, st.randoms(use_true_random=True))
def test_a_damaged_frame_gives_a_frame_or_bad_frame(frame, random):
    data = encode(frame)
    for _ in range(40):
        damaged = bytearray(data)
        for _ in range(random.randint(1, 4)):
            damaged[random.randrange(len(data))] = random.choice([0, 1, 255, random.randrange(256)])
        assert outcome(bytes(damaged)) in (Request, Reply, BadFrame)


@quick(200)
@given(st.binary(max_size=200))
def test_random_bytes_give_a_frame_or_bad_frame(data):
    words = len(data) // 8
    for candidate in (data, struct.pack("<II", 0, words) + data[: 8 * words]):
        assert outcome(candidate) in (Request, Reply, BadFrame)


@pytest.mark.parametrize("change", [lambda data: data[:-8], lambda data: data + bytes(8)])
def test_the_bytes_must_be_exactly_one_frame(change):
    with pytest.raises(BadFrame, match="header"):
        decode(change(encode(Request(1, Ping()))))


def test_text_that_is_not_utf8_is_a_bad_frame():
    data = encode(Request(1, ListJobs(filter=JobFilter(user="someone")))).replace(
        b"someone", b"some\xffne"
    )
    with pytest.raises(BadFrame, match="utf-8"):
        decode(data)


@pytest.mark.parametrize("payload", [b"\xc1", b"\x91\x01", b"\xdd\xff\xff\xff\xff", b"\x91" * 9999])
def test_entries_that_are_not_entries_are_a_bad_frame(payload):
    with pytest.raises(BadFrame):
        body_of("replEntry", append={"entries": payload})


def test_pointers_that_share_a_target_cannot_multiply_it():
    count, large = 50, b"L" * 4000
    spec = {"arguments": [large, *[b""] * count]}
    data = bytearray(raw_frame(opcode="jobsub", submit={"spec": spec}))
    assert len(decode(bytes(data)).body.spec.arguments) == count + 1
    target = data.index(large)
    for pointer in range(target - 8 * count, target, 8):
        offset = (target - pointer - 8) // 8
        struct.pack_into("<II", data, pointer, offset << 2 | 1, len(large) << 3 | 2)
    with pytest.raises(BadFrame, match="traversal limit"):
        decode(bytes(data))


def test_a_list_cannot_declare_more_items_than_the_frame_could_hold():
    results = [{"jobId": 0x1122334455667788, "detail": "d" * 4000}]
    data = bytearray(raw_frame(opcode="notify", notice={"report": {"results": results}}))
    tag = data.index(struct.pack("<Q", 0x1122334455667788)) - 8
    struct.pack_into("<IHH", data, tag, 400 << 2, 0, 0)  # 400 structs of no size.
    with pytest.raises(BadFrame, match="more items than it can hold"):
        decode(bytes(data))


def test_a_request_with_too_many_values_is_refused_by_name():
    request = Request(1, ListJobs(job_ids=(1,) * (VALUES_PER_REQUEST + 1)))
    assert decode(encode(request)).body == Unsupported(
        "a request with more than 131072 values in its lists"
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (Submit(JobSpec(name="caf\udce9")), "JobSpec.name is not valid Unicode"),
        (Submit(JobSpec(millicpus=-1)), "JobSpec.millicpus cannot be -1"),
        (Submit(JobSpec(retries=2**32)), "JobSpec.retries cannot be 4294967296"),
        (Submit(JobSpec(memory_bytes=2**64)), "JobSpec.memory_bytes cannot be"),
        (Submit(JobSpec(priority=1.5)), "JobSpec.priority cannot be 1.5"),
        (Submit(JobSpec(gpus=-1)), "JobSpec.gpus cannot be -1"),
        (ListJobs(job_ids=(-1,)), "ListJobs message holds a value that is out of range"),
        (Submit(JobSpec(script=bytes(limits.FRAME_BYTES))), "the limit is 12582912"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_value_that_cannot_travel_is_invalid_input(body, words):
    with pytest.raises(InvalidInput, match=words) as caught:
        encode(Request(1, body))
    assert str(caught.value).isprintable()


def test_an_error_does_not_quote_a_token():
    with pytest.raises(InvalidInput) as caught:
        encode(Request(1, Ping(), Credentials("host", "secret\udc80")))
    assert "secret" not in str(caught.value)


def test_a_refusal_cannot_claim_success():
    with pytest.raises(InvalidInput, match="status OK"):
        encode(Reply(1, Refusal(Status.OK, "no")))


def test_a_subclass_of_int_is_an_int():
    request = Request(1, ControlJobs(JobAction.SIGNAL, (1,), signal.SIGTERM))
    assert decode(encode(request)).body.signal == 15


def test_nul_survives_inside_text():
    request = Request(1, ListJobs(filter=JobFilter(name="a\0b\0")))
    assert decode(encode(request)).body.filter.name == "a\0b\0"


def test_an_unknown_opcode_keeps_its_number_and_credentials():
    data = raw_frame(opcode=999, seq=7, **{"from": {"host": "h", "key": "k"}})
    assert decode(data) == Request(7, Unsupported("the opcode 999"), Credentials("h", "k"), 999)


def test_unknown_members_and_values_are_unsupported():
    newer = with_union_tag(raw_frame(opcode="jobsub", submit={}), 999)
    assert decode(newer).body == Unsupported("a kind of message from a newer release")
    assert body_of("jobcontrol", jobControl={"several": {"action": 99}}) == Unsupported(
        "the JobAction value 99"
    )
    query = {"filter": {"states": [99]}}
    assert body_of("get", get={"jobs": query}) == Unsupported("the JobState value 99")


def test_a_reply_that_this_build_cannot_read_is_not_taken_for_success():
    page = {"jobs": [{"state": 99}]}
    assert body_of("reply", reply={"table": {"jobs": page}}) == Unsupported("the JobState value 99")


def test_an_unknown_status_is_still_a_refusal():
    assert body_of("reply", reply={"status": 99, "message": "over quota"}) == Refusal(
        Status.UNSUPPORTED, "over quota (status 99)"
    )


def test_a_reply_cannot_be_the_body_of_a_request():
    with pytest.raises(NotImplementedError, match="Submitted has no binding"):
        encode(Request(1, Submitted(1)))
