"""Lets one test drive both clients."""

import asyncio
import inspect

from xce import AsyncClient


class Awaited:
    """An `AsyncClient` behind the interface of `Client`."""

    def __init__(self, config, **options):
        self._runner = asyncio.Runner()
        self._client = AsyncClient(config, **options)

    def __getattr__(self, name):
        method = getattr(self._client, name)
        if inspect.isasyncgenfunction(method):
            return lambda *arguments, **options: self._iterate(method(*arguments, **options))
        return lambda *arguments, **options: self._runner.run(method(*arguments, **options))

    def _iterate(self, items):
        async def next_item():
            return await anext(items, None)

        while (item := self._runner.run(next_item())) is not None:
            yield item

    def close(self):
        self._runner.run(self._client.close())
        self._runner.close()
