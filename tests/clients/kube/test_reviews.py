"""What a scraper's token costs the API server. tests/deploy/test_on_call.py has the real one's verdicts."""

import asyncio

import msgspec

from moorage.clients.kube import reviews
from moorage.clients.kube.errors import KubeError
from moorage.clients.kube.reviews import Reviewer, Verdict
from tests.harness.virtual import VirtualClock


class Reviews:
    """Knows the token `good`, and takes a second for each answer."""

    def __init__(self):
        self.count, self.allowed = 0, True

    async def create(self, type, namespace, body):
        self.count += 1
        await asyncio.sleep(1)
        status = {"authenticated": body["spec"].get("token") == "good", "allowed": self.allowed}
        return msgspec.convert({"status": status}, type.struct)


async def test_a_verdict_is_remembered_until_a_lost_right_has_to_count():
    api = Reviews()
    reviewer = Reviewer(api, VirtualClock(0), "/path")
    assert await reviewer.verdict("good") is Verdict.ALLOWED
    api.allowed = False
    assert (await reviewer.verdict("good"), api.count) == (Verdict.ALLOWED, 2)
    await asyncio.sleep(reviews.ALLOWED_FOR)
    assert await reviewer.verdict("good") is Verdict.FORBIDDEN


async def test_unknown_tokens_cause_few_reviews_at_once_and_displace_no_good_one():
    api = Reviews()
    reviewer = Reviewer(api, VirtualClock(0), "/path")
    assert {await reviewer.verdict(each) for each in ("", "\udcff")} == {
        Verdict.UNKNOWN_TOKEN
    } and not api.count
    await reviewer.verdict("good")
    for round in range(reviews.REMEMBERED // reviews.AT_ONCE + 5):
        tries = (reviewer.verdict(f"{round} {each}") for each in range(10))
        answers = await asyncio.gather(*tries, return_exceptions=True)
        assert sum(not isinstance(each, KubeError) for each in answers) == reviews.AT_ONCE
    before = api.count
    assert (await reviewer.verdict("good"), api.count) == (Verdict.ALLOWED, before)
