"""The public face: `concurrent.futures.Executor`, with a job for each call."""

import copy
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from itertools import islice
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar

from xce.client.asynchronous import AsyncClient
from xce.client.base import BaseClient
from xce.client.futures.dispatcher import Dispatcher
from xce.client.futures.future import JobFuture
from xce.client.futures.packing import checked_options, name_of, pack
from xce.client.values import Word
from xce.model.errors import InvalidInput

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")


class JobExecutor(Executor):
    """Runs each call as a job, and needs no shared disk for the call or its result."""

    def __init__(
        self,
        client_or_config: BaseClient | str | os.PathLike[str] | None = None,
        *,
        python: Word = sys.executable,
        **options: Any,
    ) -> None:
        """`python` is the interpreter on the workers, and `options` are `Client.submit`'s.

        A client only lends its settings: the executor has connections of its own.
        """
        self._python, self._options = python, checked_options(python, options)
        if isinstance(given := client_or_config, BaseClient):
            client = AsyncClient._from_settings(given._settings, given._timeout_ms)
        elif isinstance(given, str | os.PathLike | None):
            client = AsyncClient(given)
        else:
            raise InvalidInput(
                f"JobExecutor takes a client or the path of a client.toml, not a value of type "
                f"{type(given).__name__}. The cluster decides how many calls run at once."
            )
        self._dispatcher = Dispatcher(client)
        self._original: JobExecutor | None = None
        weakref.finalize(self, self._dispatcher.close)

    def with_options(self, *, python: Word | None = None, **options: Any) -> Self:
        """The same executor, with these options in place of its own. `None` takes one away."""
        other = copy.copy(self)
        other._original = self._original or self  # Which shuts down when it is collected.
        other._python = self._python if python is None else python
        other._options = checked_options(other._python, self._options | options)
        return other

    def submit(
        self,
        fn: Callable[Parameters, Value],
        /,
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> JobFuture[Value]:
        """Pickle the call now, and submit its job in the background."""
        return self._dispatcher.add(*pack(self._python, self._options, fn, args, kwargs))

    def map(
        self,
        fn: Callable[..., Value],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        **others: Any,  # What later Pythons add, such as `buffersize`.
    ) -> Iterator[Value]:
        """Like the built-in `map`, with one job for each `chunksize` calls."""
        if not isinstance(chunksize, int) or chunksize < 1:
            raise InvalidInput(f"chunksize is {chunksize!r}. Give a whole number from 1.")

        def call_each(chunk: list[tuple[Any, ...]]) -> list[Value]:  # Nested, to go by value.
            return [fn(*arguments) for arguments in chunk]

        call_each.__name__, call_each.__annotations__ = name_of(fn), {}
        rows = zip(*iterables, strict=False)
        chunks = iter(lambda: list(islice(rows, chunksize)), [])
        results = super().map(call_each, chunks, timeout=timeout, **others)
        return (value for chunk in results for value in chunk)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more calls. `cancel_futures` cancels those whose jobs are waiting to start."""
        self._dispatcher.close()
        if cancel_futures:
            self._dispatcher.cancel_waiting()
        if wait:
            self._dispatcher.join()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # Ctrl-C would reach a local pool's processes, so here it ends the jobs.
        if isinstance(error, KeyboardInterrupt):
            self._dispatcher.abort()
        else:
            self.shutdown()
