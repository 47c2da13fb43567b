"""What a caller is told when the client gives up."""

from xce.client.core.calls import Call
from xce.client.core.peers import list_outcomes
from xce.model.errors import NoPrimary
from xce.model.messages import Submit
from xce.model.units import format_duration


def timed_out(call: Call, timeout_ms: int, outcomes: list[tuple[str, str]]) -> NoPrimary:
    if not call.may_have_taken_effect:
        effect = "The request did not take effect. " if call.is_change else ""
    elif not isinstance(call.body, Submit):
        effect = "The request may have taken effect. "
    elif call.body.spec.key:
        effect = "The request may have taken effect; with the same key it is safe to repeat.\n"
    else:
        effect = (
            "The request may have taken effect: look for the job with `xce jobs --all` "
            "before you submit it again.\n"
        )
    return NoPrimary(
        f"No primary answered within {format_duration(timeout_ms)}:{list_outcomes(outcomes)}\n"
        f"{effect}Check the controllers with `xce ctrlstatus`.",
        call.may_have_taken_effect,
    )


def forgotten() -> NoPrimary:
    return NoPrimary(
        "The outcome is unknown: the answer was lost, and the cluster no longer remembers this "
        "client.\nThe request may have taken effect, so check before you repeat it.",
        may_have_taken_effect=True,
    )
