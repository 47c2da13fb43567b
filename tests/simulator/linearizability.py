"""Whether one object's history could have come from a single copy, one call at a time.

This is Wing and Gong's search, remembering the configurations that it has already ruled out.
"""

from typing import NamedTuple

UNKNOWN = "unknown"  # The result of a call that may have taken effect at any later time, or never.


class Call(NamedTuple):
    began: int
    ended: float  # Infinite if the result is unknown.
    request: object
    result: object


def is_linearizable(calls, initial, step):
    """`step(state, request)` returns the next state, and the result that the call must have had."""
    known = sorted((call for call in calls if call.result != UNKNOWN), key=lambda call: call.began)
    unknown = sorted(
        (call for call in calls if call.result == UNKNOWN), key=lambda call: call.began
    )
    start = (0, frozenset(), frozenset(), initial)
    seen, to_try = {start}, [start]
    while to_try:
        # All known calls before `first` are placed, and so are those in `placed`.
        first, placed, used, state = to_try.pop()
        if first == len(known):
            return True
        candidates, earliest_end = [], float("inf")
        for position in range(first, len(known)):
            if known[position].began > earliest_end:
                break
            if position not in placed:
                candidates.append(position)
                earliest_end = min(earliest_end, known[position].ended)

        following, tried = [], set()
        for position, call in enumerate(unknown):
            # Of unknown calls that ask the same, the earliest can stand for any.
            if position not in used and call.began <= earliest_end and call.request not in tried:
                tried.add(call.request)
                if (after := step(state, call.request)[0]) != state:
                    following.append((first, placed, used | {position}, after))
        for position in candidates:
            after, result = step(state, known[position].request)
            if result == known[position].result:
                now_placed, now_first = placed | {position}, first
                while now_first in now_placed:
                    now_placed, now_first = now_placed - {now_first}, now_first + 1
                following.append((now_first, now_placed, used, after))
        to_try += [each for each in following if each not in seen]
        seen.update(following)
    return False
