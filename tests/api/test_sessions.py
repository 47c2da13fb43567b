"""The pool of clients, on a real controller, and the bound on bad tokens."""

import asyncio

import pytest

from tests.processes.cluster import wait_for
from xce.api import limits
from xce.api.lookout import Lookout
from xce.api.problems import Rejected, problem_of
from xce.api.sessions import Sessions
from xce.api.trials import Trials
from xce.model.errors import NoPrimary, Refused, Status
from xce.net.settings import load_client_settings

UNKNOWN = Refused(Status.UNAUTHENTICATED, "unknown")


def failures_allowed(trials, addresses, now):
    count = 0
    for number, address in enumerate(addresses):
        try:
            trials.check(f"{now}-{number}", address, now)
        except Rejected:
            continue
        trials.failed(f"{now}-{number}", address, UNKNOWN, now)
        count += 1
    return count


def test_bad_tokens_are_tried_at_a_bounded_rate():
    trials = Trials()
    assert failures_allowed(trials, ["a"] * 1000, now=0) == 10
    trials.check("honest", "b", 0)
    assert failures_allowed(trials, map(str, range(1000)), now=0.001) == 30
    assert failures_allowed(trials, map(str, range(1000)), now=1.002) == 10


def test_a_refusal_is_repeated_for_a_while():
    trials = Trials()
    trials.passed("token")
    trials.failed("token", "a", UNKNOWN, 0)
    assert not trials.is_good("token")
    with pytest.raises(Refused, match="unknown"):
        trials.check("token", "b", limits.REFUSAL_SECONDS - 1)
    trials.check("token", "b", limits.REFUSAL_SECONDS)


@pytest.mark.parametrize("is_in_doubt", [False, True])
def test_a_503_says_whether_the_request_may_have_taken_effect(is_in_doubt):
    encoded = problem_of(NoPrimary("none", is_in_doubt)).encode()
    assert f'"may_have_taken_effect": {str(is_in_doubt).lower()}' in encoded.decode()


def test_the_pool_is_bounded_and_closes_what_is_idle(new_cluster, monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS", 2)
    cluster = new_cluster(1).start(workers=0)
    admin, settings = cluster.client(), load_client_settings(cluster.config)
    tokens = {user: admin.create_token(user).token for user in "abc"}
    opened = []

    def client_for(token, timeout_ms):
        opened.append(token)
        return Lookout(settings).client_for(token, timeout_ms)

    async def until_connected(users):
        def connected():
            return {each.user for each in admin.tokens() if each.connections} & tokens.keys()

        await asyncio.to_thread(wait_for, lambda: connected() == set(users))

    async def main():
        sessions = Sessions(client_for, 60_000)

        async def ask(token):
            async with sessions.using(token, "here") as session:
                return (await session.client.whoami()).user

        assert [await ask(tokens[user]) for user in "abac"] == list("abac")
        await until_connected("ac")
        async with sessions.using(tokens["a"], "here"):
            async with sessions.using(tokens["c"], "here"):
                with pytest.raises(Rejected, match="2 tokens"):
                    await ask(tokens["b"])
            await sessions.close_idle(0)
            await until_connected("a")

        opened.clear()
        flood = [ask(f"guess-{number}") for number in range(500)]
        outcomes = await asyncio.gather(*flood, return_exceptions=True)
        assert {type(outcome) for outcome in outcomes} == {Refused, Rejected}
        assert len(opened) == sum(isinstance(each, Refused) for each in outcomes) < 100
        assert await ask(tokens["b"]) == "b"
        await sessions.close_idle(0)
        await until_connected("")

    asyncio.run(main())
