"""The far end of a `Companion`."""

import asyncio
import json
import sys


async def answer_questions(answer):
    """Until the asking process ends."""
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(await answer(json.loads(line))), flush=True)
