"""Runs XCE on a host that misbehaves on cue: faulty_host.py DIRECTORY PYTHON -m xce ARGUMENTS.

A fault lasts while a file of its name is in the directory. When it strikes, NAME.struck appears.
"""

import errno
import os
import sys
import time
from pathlib import Path

from xce.cli.main import main
from xce.state.image import Image

CUES = Path(sys.argv[1])
real_sync, real_blocks = os.fdatasync, Image.blocks


def strikes(name):
    if is_cued := (CUES / name).exists():
        (CUES / f"{name}.struck").touch()
    return is_cued


def sync(descriptor):
    if strikes("failing-sync"):
        (CUES / "failing-sync").unlink()  # Once, so that a retry would seem to work.
        raise OSError(errno.EIO, os.strerror(errno.EIO))
    while strikes("hanging-sync"):
        time.sleep(0.01)
    real_sync(descriptor)


def blocks(image):
    while strikes("endless-snapshot"):
        for _ in real_blocks(image):
            pass
    return real_blocks(image)


os.fdatasync, Image.blocks = sync, blocks
main(sys.argv[5:])
