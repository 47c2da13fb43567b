"""A program that was written against one release works with every later one."""

import inspect
import re
from collections.abc import AsyncIterator, Iterator

import pytest

import xce
from tests.public import surface


@pytest.fixture(scope="module")
def now():
    return surface.current()


def test_nothing_is_dropped_moved_or_newly_required(now):
    assert list(surface.broken_promises(surface.pinned(), now)) == []


def test_everything_is_pinned(now):
    pinned = surface.pinned()
    new = [
        owner
        for owner, words in surface.extended(pinned, now).items()
        if pinned.get(owner) != words
    ]
    assert new == [], "if these are meant to be public, run `python -m tests.public.surface`"


@pytest.mark.parametrize(
    ("later", "complaints"),
    [
        (lambda job, wait=0, more=0, *, user="", queue="": None, []),
        (lambda job=0, wait=0, *, user="": None, []),
        (lambda job, wait=0: None, ["call has lost user"]),
        (lambda job, *, wait=0, user="": None, ["call has lost 1=wait"]),
        (lambda job, wait=0, *, user: None, ["call now needs user"]),
    ],
)
def test_only_a_change_that_breaks_a_caller_is_caught(later, complaints):
    before = {"call": set(surface.parameters_of(lambda job, wait=0, *, user="": None))}
    now = {"call": set(surface.parameters_of(later))}
    assert list(surface.broken_promises(before, now)) == complaints
    assert list(surface.broken_promises(surface.extended(before, now), now)) == complaints
    assert list(surface.broken_promises(before, {})) == ["call is gone"]


@pytest.mark.parametrize(
    ("client", "stream"), [(xce.Client, Iterator), (xce.AsyncClient, AsyncIterator)]
)
def test_methods_show_what_their_callers_get(client, stream):
    assert inspect.signature(client.show).return_annotation is xce.Job
    assert inspect.signature(client.follow).return_annotation == stream[bytes]
    for name, method in inspect.getmembers(client, inspect.isfunction):
        if not name.startswith("_"):
            signature = inspect.signature(method)
            assert next(iter(signature.parameters)) == "self", name
            returned = re.findall(
                r"xce\.[\w.]+\.(\w+)|Generator", str(signature).rpartition("->")[2]
            )
            assert set(returned) <= set(xce.__all__), name
