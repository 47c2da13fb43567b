"""Lets one test drive both clients."""

import asyncio

from xce import AsyncClient


class Awaited:
    """An `AsyncClient` behind the interface of `Client`."""

    def __init__(self, config, **options):
        self._runner = asyncio.Runner()
        self._client = AsyncClient(config, **options)

    def __getattr__(self, name):
        method = getattr(self._client, name)
        return lambda *arguments, **options: self._runner.run(method(*arguments, **options))

    def follow(self, *arguments, **options):
        chunks = self._client.follow(*arguments, **options)

        async def next_chunk():
            return await anext(chunks, None)

        while (chunk := self._runner.run(next_chunk())) is not None:
            yield chunk

    def close(self):
        self._runner.run(self._client.close())
        self._runner.close()
