"""Runs the units under a real systemd: python -m tests.deployment.guest KERNEL [KERNEL_OPTION...]

The guest is emulated and has no network. Its files are this host's systemd, Python and XCE. It
needs qemu-system-x86, busybox-static, e2fsprogs, and a kernel with NVMe and ext4 built in, such as
Debian's cloud one. It takes minutes, and so is not among the tests.
"""

import compileall
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
PYTHON = "opt/xce"
DIRECTORIES = "usr/bin usr/lib usr/lib64 etc/systemd/system proc sys dev run root var/lib"
QEMU = "qemu-system-x86_64 -accel tcg -cpu Nehalem -m 2G -nic none -nographic -no-reboot"
BOOT = (
    "console=ttyS0 root=/dev/nvme0n1 rw quiet panic=-1 mitigations=off "
    "init=/usr/lib/systemd/systemd systemd.unit=scenario.service "
    "systemd.default_timeout_start_sec=300"
)
PROGRAMS = ("systemctl", "systemd-run", "journalctl", "mount", "umount", "install")
UNITS = (
    *("sysinit", "basic", "multi-user", "local-fs", "network", "network-online", "remote-fs"),
    *("shutdown", "umount", "final", "poweroff"),
)
UNUSED = (
    "test",
    "lib2to3",
    "config-*",
    "playwright",
    "mypy*",
    "ruff",
    "hypothesis*",
    "schemathesis",
    "pip",
    "faker",
)

SCENARIO = """\
[Unit]
Wants=systemd-journald.service

[Service]
Type=exec
Environment=HOME=/root PATH=/opt/xce/bin:/usr/bin
ExecStart=/bin/sh /scenario.sh
ExecStopPost=/usr/bin/systemctl poweroff --force
StandardOutput=tty
"""


def copy(source, root, place=None):
    target = root / str(place or source).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    if Path(source).is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns(*UNUSED), dirs_exist_ok=True)
    elif not target.exists():
        shutil.copy(source, target)


def copy_python(root):
    library = Path(sysconfig.get_path("stdlib"))
    place = f"{PYTHON}/lib/{library.name}"
    shutil.copytree(library, root / place, ignore=shutil.ignore_patterns(*UNUSED, "site-packages"))
    copy(Path(sys.executable).resolve(), root, f"{PYTHON}/bin/python")
    copy(sysconfig.get_path("purelib"), root, f"{place}/site-packages")
    for package in ("xce", "wal", "schema"):
        shutil.rmtree(root / place / "site-packages" / package, ignore_errors=True)
        copy(CHECKOUT / package, root, f"{place}/site-packages/{package}")
    for shared in library.parent.glob("libpython*.so.*"):
        copy(shared, root, f"usr/lib/{shared.name}")
    # Emulated, compiling would take minutes, and the sandbox lets no daemon keep the result.
    compileall.compile_dir(root / place, quiet=2)
    script = root / PYTHON / "bin/xce"
    script.write_text(f"#!/{PYTHON}/bin/python\nfrom xce.cli.main import main\nmain()\n")
    script.chmod(0o755)


def copy_system(root):
    copy(shutil.which("busybox"), root, "usr/bin/busybox")
    for program in PROGRAMS:
        copy(shutil.which(program), root, f"usr/bin/{program}")
    for name in subprocess.check_output(["busybox", "--list"], text=True).split():
        if not (root / "usr/bin" / name).exists():
            (root / "usr/bin" / name).symlink_to("busybox")
    for name in ("systemd", "systemd-journald", "systemd-shutdown"):
        copy(f"/usr/lib/systemd/{name}", root)
    others = ("systemd-journald.service", "systemd-journald.socket", "systemd-poweroff.service")
    for name in (*(f"{each}.target" for each in UNITS), *others):
        copy(f"/usr/lib/systemd/system/{name}", root)
    copy("/usr/lib/os-release", root)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/machine-id").write_text("1" * 32 + "\n")
    (root / "etc/systemd/system/scenario.service").write_text(SCENARIO)


def copy_libraries(root):
    binaries = [*(root / "usr/lib/systemd").glob("systemd*"), *root.glob(f"{PYTHON}/**/*.so")]
    binaries += [root / PYTHON / "bin/python", *(root / "usr/bin" / each for each in PROGRAMS)]
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=False).stdout
    for library in set(re.findall(r"(/\S+) \(0x", listing)):
        if library.startswith(("/lib", "/usr/lib")):
            copy(library, root)


def build(directory):
    root = directory / "root"
    for name in DIRECTORIES.split():
        (root / name).mkdir(parents=True)
    for name in ("tmp", "var/tmp"):
        (root / name).mkdir()
        (root / name).chmod(0o1777)
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    copy_python(root)
    copy_system(root)
    copy_libraries(root)
    copy(HERE / "guest_scenario.sh", root, "scenario.sh")
    page = (CHECKOUT / "docs/deployment.md").read_text()
    (root / "install.sh").write_text(re.search(r"(?s)```console\n(.*?)```", page)[1])
    subprocess.run(["mkfs.ext4", "-q", "-d", root, directory / "disk", "2G"], check=True)
    return directory / "disk"


def main(kernel, *options):
    with tempfile.TemporaryDirectory() as directory:
        command = [
            *QEMU.split(),
            *("-drive", f"file={build(Path(directory))},format=raw,if=none,id=disk,cache=unsafe"),
            *("-device", "nvme,serial=1,drive=disk", "-kernel", kernel),
            *("-append", " ".join((BOOT, *options))),
        ]
        has_passed = False
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as guest:
            for line in guest.stdout:
                print(ascii(text := line.decode(errors="replace").strip())[1:-1], flush=True)
                has_passed |= text == "ALL PASSED"
    sys.exit(not has_passed)


if __name__ == "__main__":
    main(*sys.argv[1:])
