"""Every message survives the wire unchanged."""

import pytest
from hypothesis import given

from tests.wire.strategies import BINDINGS, frames_of, quick, refusals
from xce.wire.codec import decode, encode

# A record with several bindings takes whichever suits it, so one test covers them all.
ONE_EACH = {binding.record: binding for binding in BINDINGS}.values()


@pytest.mark.parametrize("binding", ONE_EACH, ids=lambda binding: binding.record.__name__)
def test_message_round_trips(binding):
    @quick(20)
    @given(frames_of(binding))
    def check(frame):
        # By repr, since 1 == True == Stream.STDERR.
        assert repr(decode(encode(frame))) == repr(frame)

    check()


@quick(50)
@given(refusals)
def test_refusal_round_trips(frame):
    assert repr(decode(encode(frame))) == repr(frame)
