"""The job's side. This text is each job's script, so it imports nothing of XCE.

It keeps to syntax that Python 3.6 can read, so that a wrong version can say that it is wrong.
"""

import binascii
import copyreg
import io
import os
import pickle
import re
import sys
from types import FunctionType
from typing import Any

MARKER = b"xce-result"
RESULT_BYTES = 256 * 1024 * 1024
RETURNED, RAISED, PROBLEM = "returned", "raised", "problem"


class Problem(Exception):
    """The call can't be made, or its outcome can't be sent back."""


def python_version() -> str:
    return f"{sys.implementation.name} {sys.version_info[0]}.{sys.version_info[1]}"


def main(version: str, error_path: bytes, empties: bool, import_paths: bytes, call: bytes) -> None:
    # The job's stderr is kept for the outcome, where no print and no child can reach it.
    channel, process = os.dup(2), os.getpid()
    os.dup2(1, 2)
    kind, trace, classes = RETURNED, "", []
    try:
        _prepare(version, error_path, empties, import_paths)
        try:
            function, arguments, keywords, classes = _load(call)
            value = function(*arguments, **keywords)
        except BaseException as error:
            import traceback

            kind, value, trace = RAISED, error, traceback.format_exc()
        data = _dump(kind, value, {id(each): place for place, each in enumerate(classes)})
    except Problem as problem:
        kind, data = PROBLEM, str(problem).encode(errors="backslashreplace")
    if os.getpid() == process:  # A child that the function forked may return from it too.
        outcome = pickle.dumps((kind, data, trace), 4)
        with open(channel, "wb") as file:
            checksum = binascii.crc32(outcome)
            file.write(b"\n%b %08x %b" % (MARKER, checksum, binascii.b2a_base64(outcome)))
    if kind != RETURNED:
        sys.exit(trace.rstrip() + ("\n" + data.decode() if kind == PROBLEM else ""))


def _prepare(version: str, error_path: bytes, empties: bool, import_paths: bytes) -> None:
    if error_path:
        _send_stderr_to(error_path, os.O_TRUNC if empties else 0)
    if version != python_version():
        raise Problem(
            f"The call is from {version}, and {sys.executable} is {python_version()}. "
            "Give python= the same version."
        )
    beside = os.path.dirname(os.path.realpath(sys.argv[0]))  # The worker's own files.
    sys.path[:] = [path for path in sys.path if path != beside]
    try:
        import cloudpickle  # noqa: F401
    except ImportError:
        raise Problem(
            f"{sys.executable} has no cloudpickle. Install it there, or give another python=."
        ) from None
    sys.path[:0] = [os.fsdecode(path) for path in import_paths.split(b"\0") if path]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # For those who follow the logs.


def _send_stderr_to(pattern: bytes, flags: int) -> None:
    job, codes = os.environb[b"XCE_JOB_ID"], {b"I": b"0", b"a": b"0", b"%": b"%"}
    path = re.sub(rb"%([jJAIa%])", lambda code: codes.get(code.group(1), job), pattern)
    try:
        os.makedirs(os.path.dirname(path) or b".", exist_ok=True)
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | flags, 0o666), 2)
    except OSError as error:
        raise Problem(f"Its error= file can't be opened: {error}. Name another.") from None


def _load(call: bytes) -> Any:
    try:
        return pickle.loads(binascii.a2b_base64(call))
    except ImportError as error:
        error.add_note(
            "The job can't load the call. Install the module for the workers, or send it along "
            "with cloudpickle.register_pickle_by_value."
        )
        raise


def _dump(kind: str, value: object, places: "dict[int, int]") -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: object) -> object:
            # Pickle would call __init__ with `args`, which few exceptions that have one expect.
            if (
                isinstance(item, BaseException)
                and isinstance(type(item).__init__, FunctionType)
                and type(item).__reduce__ is BaseException.__reduce__
                and type(item).__reduce_ex__ is object.__reduce_ex__
            ):
                return vars(copyreg)["__newobj__"], (type(item), *item.args), vars(item)
            return super().reducer_override(item)

    class Referring(Pickler):
        """A copy of the caller's own class would overwrite the original's methods."""

        def persistent_id(self, item: object) -> object:
            return places.get(id(item))

    what, file = "result" if kind == RETURNED else "exception", io.BytesIO()
    try:
        (Referring if places else Pickler)(file).dump(value)
    except Exception as error:
        raise Problem(
            f"The function's {what}, of type {type(value).__name__}, can't be pickled: {error}. "
            "Leave that part out of it."
        ) from None
    if file.tell() > RESULT_BYTES:
        raise Problem(
            f"The function's {what} is {file.tell():,} bytes when pickled, and the limit is "
            f"{RESULT_BYTES:,}. Write it to a file, and return the path."
        )
    return file.getvalue()
