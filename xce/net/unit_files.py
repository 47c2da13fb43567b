"""The systemd units that `xce init` writes. They hold no secret, and need systemd 247 or later."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted
from xce.net.role_files import create_file

UNITS = "systemd"
PROGRAM_BYTES = 4095

# What `ProtectHome` and `PrivateTmp` take away.
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")

_UNIT = """\
# Needs {file} in /etc/xce. Copy this file to /etc/systemd/system, and run:
#   systemctl enable --now {enable}
# To add options, run `systemctl edit {enable}` and set Environment="XCE_OPTIONS=...".

[Unit]
Description={description}
Wants=network-online.target
After=network-online.target{after}
# What keeps it from starting, such as a full disk or an address that is not up yet, may pass.
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command} $XCE_OPTIONS
SyslogIdentifier={name}
WatchdogSec=60s
Restart=on-failure
RestartSec=2s
# Wrong options.
RestartPreventExitStatus=2
{settings}
[Install]
WantedBy=multi-user.target
"""

_SANDBOX = """\

# A core would hold its secrets. If the watchdog ends it, it logs where it was instead.
LimitCORE=0
Environment=PYTHONFAULTHANDLER=1
UMask=0077
CapabilityBoundingSet=
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
"""

_CONTROLLER = """\
DynamicUser=yes
LoadCredential=controller.toml:/etc/xce/controller.toml
StateDirectory=xce/%i
StateDirectoryMode=0700
# Each worker and client takes a descriptor.
LimitNOFILE=524288
# Under memory pressure, a job on the same host should go first.
OOMScoreAdjust=-500
"""

_WORKER = """\
# It is root, to run each job as its owner. Jobs would inherit a sandbox, so it has none.
StateDirectory=xce-worker
# systemd sets this at each start, and running jobs pass through to their TMPDIR.
StateDirectoryMode=0711
# Jobs inherit the lower limit, and select() fails above it.
LimitNOFILE=1024:524288
# The keeper and the jobs are in a delegated scope, xce-jobs-*.scope, and outlive this unit.
KillMode=process
OOMPolicy=continue
"""

_SUBMIT_HOST = """\
# It is root without any capability, since /run/xce must be root's for a worker to share it.
LoadCredential=submit-host.toml:/etc/xce/submit-host.toml
RuntimeDirectory=xce
RuntimeDirectoryPreserve=yes
"""

_API = """\
Environment=XCE_LISTEN=127.0.0.1:7300
DynamicUser=yes
LoadCredential=api.toml:/etc/xce/api.toml
# For the controllers that it learns of.
StateDirectory=xce-api
StateDirectoryMode=0700
Environment=XDG_STATE_HOME=%S/xce-api
LimitNOFILE=524288
"""


def unit_texts(command: Sequence[str]) -> dict[str, str]:
    """By file name. `command` starts `xce`, and its later words need no quoting."""
    xce = " ".join((_program(command[0]), *command[1:]))

    def unit(role: str, description: str, options: str, settings: str, after: str = "") -> str:
        directory = "${CREDENTIALS_DIRECTORY}" if "LoadCredential" in settings else "/etc/xce"
        return _UNIT.format(
            file=f"{role}.toml",
            name=f"xce-{role}",
            enable=f"xce-{role}@NAME" if role == "controller" else f"xce-{role}",
            description=description,
            after=after,
            command=f"{xce} {role} --config {directory}/{role}.toml{options}",
            settings=settings,
        )

    return {
        "xce-controller@.service": unit(
            "controller",
            "XCE controller %i",
            " --name %i --data-dir %S/xce/%i",
            _CONTROLLER + _SANDBOX,
        ),
        "xce-worker.service": unit(
            "worker",
            "XCE worker",
            " --data-dir %S/xce-worker --systemd-unit %n",
            _WORKER,
            after=" nss-user-lookup.target remote-fs.target",
        ),
        "xce-submit-host.service": unit(
            "submit-host",
            "XCE logins for this host's users",
            "",
            _SUBMIT_HOST + _SANDBOX,
            after=" nss-user-lookup.target",
        ),
        "xce-api.service": unit(
            "api", "XCE HTTP API and dashboard", " --listen ${XCE_LISTEN}", _API + _SANDBOX
        ),
    }


def is_hidden(program: str) -> bool:
    """Whether the units that have a sandbox would not find it."""
    return any(map(PurePath(program).is_relative_to, _HIDDEN))


@contextmanager
def writing_units(directory: Path, texts: Mapping[str, str]) -> Iterator[None]:
    """Write the units that are not there yet, and take them back if the block fails."""
    made = [each for each in (directory, *directory.parents) if not os.path.lexists(each)]
    created = []
    try:
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory.mkdir(exist_ok=True)
        for name, text in texts.items():
            with suppress(FileExistsError):  # It names no cluster, and may have been edited.
                create_file(directory / name, text, 0o644)
                created.append(directory / name)
        yield
    except BaseException:
        for path in created:
            path.unlink()
        for path in made:
            with suppress(OSError):
                path.rmdir()
        raise


def _program(path: str) -> str:
    """systemd expands `%` in a command's first word and not `$`, and refuses some characters."""
    is_plain = printable(path) == path and not re.search(r"""["'\\]|/$""", path)
    if not (path.startswith("/") and is_plain and len(path.encode()) <= PROGRAM_BYTES):
        raise InvalidInput(
            f"systemd can't run {quoted(path)}. Give --program the absolute path of xce, or of a "
            "link to it, with no quotes, backslashes or control characters."
        )
    escaped = path.replace("%", "%%")
    return escaped if re.fullmatch(r"[A-Za-z0-9/._-]+", path) else f'"{escaped}"'
