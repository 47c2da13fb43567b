"""Sets of LSNs, which say what part of the log a history accounts for."""

from collections.abc import Iterable

Span = tuple[int, int]  # After the first LSN, through the second.
Spans = tuple[Span, ...]  # Sorted. None is empty, and no two touch.


def merged(spans: Iterable[Span]) -> Spans:
    result: list[Span] = []
    for after, through in sorted(span for span in spans if span[0] < span[1]):
        if result and after <= result[-1][1]:
            result[-1] = (result[-1][0], max(through, result[-1][1]))
        else:
            result.append((after, through))
    return tuple(result)


def without(spans: Iterable[Span], others: Iterable[Span]) -> Spans:
    result: list[Span] = []
    cuts = merged(others)
    for after, through in merged(spans):
        rest = after
        for cut_after, cut_through in cuts:
            if cut_after < through and cut_through > rest:
                result.append((rest, cut_after))
                rest = cut_through
        result.append((rest, through))
    return merged(result)


def common(spans: Spans, others: Spans) -> Spans:
    return without(spans, without(spans, others))


def in_words(spans: Spans) -> str:
    more = " and more" if len(spans) > 3 else ""
    return "LSN " + ", ".join(f"{after + 1} to {through}" for after, through in spans[:3]) + more
