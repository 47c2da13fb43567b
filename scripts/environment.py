"""Builds a virtual environment for environment.sh: DIRECTORY RECIPE PINS..."""

import compileall
import fcntl
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
PROCESSES = 3
# Over a third of all the source, of which next to nothing is ever imported.
SELDOM_USED = re.compile(
    r"/site-packages/(faker/providers/\w+/\w+|mypyc?|playwright/async_api|pygments/lexers"
    r"|setuptools)/"
)


def prepare(directory: Path, recipe: str, pins: list[str]) -> None:
    directory.mkdir(exist_ok=True)
    ready, python = directory / "ready", directory / "bin" / "python"
    with open(directory / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another run to set up {directory.name}...", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if python.exists() and ready.exists() and ready.read_text() == recipe:
            return

        def run(*command: str | Path) -> None:
            # The child shares the lock, so it stays held if only this process is killed.
            subprocess.run(command, check=True, pass_fds=[lock.fileno()], cwd=SCRIPTS)

        print(f"Setting up {directory.name} from the pinned versions. This is done once.")
        sys.stdout.flush()
        ready.unlink(missing_ok=True)  # It goes first and comes back last.
        interpreter = Path(sys.executable).resolve()  # It may be a link in this very directory.
        _empty(directory)
        run(interpreter, "-I", "-m", "venv", directory)

        def pip(command: str, *arguments: str | Path) -> None:
            # The pins name every dependency, so there is nothing to resolve.
            options = ("--quiet", "--disable-pip-version-check", "--no-deps")
            run(python, "-I", "-m", "pip", command, *options, *arguments)

        if requirements := _read(pins):
            # Most of pip's time goes to reading the index, which it does one page at a time.
            wheels = directory / "wheels"
            shares = filter(None, (requirements[first::PROCESSES] for first in range(PROCESSES)))
            with ThreadPoolExecutor(PROCESSES) as pool:
                list(pool.map(lambda share: pip("wheel", "--wheel-dir", wheels, *share), shares))
            pip("install", "--no-index", "--no-compile", *wheels.iterdir())
            shutil.rmtree(wheels)
        # Each command is quicker for this, even if Python may not cache. Pip would use one core.
        for tree in (directory / "lib", SCRIPTS.parent / "xce", SCRIPTS.parent / "wal"):
            compileall.compile_dir(tree, quiet=2, rx=SELDOM_USED, workers=PROCESSES)
        pip("install", "--no-build-isolation", "--editable", SCRIPTS.parent)
        ready.write_text(recipe)


def _read(pins: list[str]) -> list[str]:
    lines = (line for name in pins for line in (SCRIPTS / name).read_text().splitlines())
    return [pin for line in lines if (pin := line.partition("#")[0].strip())]


def _empty(directory: Path) -> None:
    for entry in directory.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.name != "lock":
            entry.unlink()


if __name__ == "__main__":
    try:
        prepare(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
    except subprocess.CalledProcessError:
        sys.exit(
            "Error: the set-up failed, as shown above. It needs pip to reach a package index. "
            "Fix that cause and run this again."
        )
    except OSError as error:
        sys.exit(f"Error: the set-up failed: {error}. It needs to write inside the checkout.")
    except KeyboardInterrupt:
        print("Interrupted. The next run starts the set-up again.")
        sys.exit(130)
