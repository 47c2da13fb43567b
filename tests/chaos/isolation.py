"""Private mount, network and process namespaces, so that a run can leave nothing behind.

When the first process in them ends, the kernel kills the others, and with the last of those go
the mounts, links and firewall rules.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

ROOT = Path(__file__).parents[2]
UNSHARE = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
PACKAGES = {
    "ip": "iproute2",
    "nft": "nftables",
    "unshare": "util-linux",
    "nsenter": "util-linux",
    "mount": "mount",
}
GRACE_SECONDS = 15
INTERRUPTED = 130


def missing_requirement():
    if os.geteuid() != 0:
        return "a chaos run makes namespaces and mounts: run it as root"
    for program, package in PACKAGES.items():
        if not shutil.which(program):
            return f"a chaos run needs `{program}`: install {package}"
    tried = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True, check=False)
    if tried.returncode:
        return f"a chaos run needs a host that lets root make namespaces ({tried.stderr.strip()})"
    return None


def run_isolated(module, options, limit_seconds):
    """Run a module that calls `receive_options`, and return its exit code."""
    # A shell is the first process, since it reaps the keepers whose agents were killed.
    command = [*UNSHARE, "sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-u", "-m", module]
    environment = dict(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each restart would compile XCE anew.
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, cwd=ROOT, env=environment, start_new_session=True
    )
    try:
        process.stdin.write(json.dumps(options).encode() + b"\n")
        process.stdin.flush()
        return process.wait(limit_seconds)
    except subprocess.TimeoutExpired:
        print(f"FAILED: the run hung. Its files are in {options['directory']}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        process.stdin.close()
        process.wait(2 * GRACE_SECONDS)
        return INTERRUPTED
    finally:
        process.kill()
        process.wait()


def receive_options():
    """From now on, the end of the outer process is a Ctrl-C here, even if it got SIGKILL."""
    if os.getppid() != 1 or os.getpid() != 2:
        raise SystemExit("This changes its network and mounts: start it with scripts/chaos.")
    options = json.loads(sys.stdin.readline())

    def follow_outer_process():
        os.read(0, 1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait(GRACE_SECONDS)
        os._exit(INTERRUPTED)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    threading.Thread(target=follow_outer_process, daemon=True).start()
    return options


def system(*command, text=None):
    done = subprocess.run(
        list(map(str, command)), input=text or "", capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise OSError(f"`{' '.join(done.args)}` failed: {done.stderr.strip()}")
