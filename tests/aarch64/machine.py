"""Boots Debian's AArch64 kernel under QEMU, and runs a command of the project there.

Usage: machine.py CPU COMMAND...

The project has the same path in both machines. A compiler would take minutes in the emulator, so
the guest's compilers are `ask-host`, which has this program run a cross compiler in their place.
"""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.builds import BUILD, INSPECT, ROOT, output_of

HERE = Path(__file__).resolve().parent
CROSS_BUILD = BUILD / "aarch64"
PACKAGES = CROSS_BUILD / "root"
# What the shared folders and the line to the host need, in order.
MODULES = "virtio_mmio virtio_console netfs fscache 9pnet 9pnet_virtio 9p".split()


def host_tools():
    libomp = next(PACKAGES.glob("usr/lib/llvm-*/lib"))
    # Clang would otherwise link the host's libomp, or give the program a path to it.
    for_clang = ["--target=aarch64-linux-gnu", f"-L{libomp}", "-Qunused-arguments"]
    return {
        **{name: [f"aarch64-linux-gnu-{name}"] for name in ("gcc", "g++", "gfortran")},
        **{name: [name, *for_clang] for name in ("clang", "clang++")},
        "inspect-on-host": [INSPECT],
    }


def make_initrd(exchange, command, tools):
    root = exchange / "initrd.files"
    for folder in ("bin", "modules", "host/bin"):
        (root / folder).mkdir(parents=True)
    shutil.copy(HERE / "init", root)
    shutil.copy(PACKAGES / "bin" / "busybox", root / "bin")
    for number, name in enumerate(MODULES):
        module = next((PACKAGES / "lib" / "modules").rglob(f"{name}.ko"))
        shutil.copy(module, root / "modules" / f"{number}-{name}.ko")
    for name in tools:
        shutil.copy(HERE / "ask-host", root / "host" / "bin" / name)
    variables = [f"PROJECT={ROOT}", f"EXCHANGE={exchange}"]
    variables += [f"BUILD={os.path.relpath(CROSS_BUILD, ROOT)}"]
    (root / "job").write_text(f"export {shlex.join(variables)}\nset -- {shlex.join(command)}\n")
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc >../initrd", cwd=root)
    return exchange / "initrd"


def qemu_command(cpu, initrd, line):
    words = ["nice", "-n", "19", "qemu-system-aarch64", "-M", "virt", "-m", "3072", "-smp", "2"]
    words += ["-cpu", cpu]
    words += ["-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]
    words += ["-kernel", next(PACKAGES.glob("boot/vmlinuz-*")), "-initrd", initrd]
    words += ["-append", "quiet panic=-1 cryptomgr.notests mitigations=off init_on_alloc=0"]
    words += ["-chardev", f"socket,id=line,fd={line.fileno()}", "-device", "virtio-serial-device"]
    words += ["-device", "virtserialport,chardev=line"]
    for tag, folder in (("project", ROOT), ("packages", PACKAGES)):
        words += ["-fsdev", f"local,id={tag},path={folder},security_model=none,multidevs=remap"]
        words += ["-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
    return words


def serve(exchange, line, tools):
    """Runs what the guest asks for. Returns the exit status of the guest's command."""
    for number, request in enumerate(line.makefile()):
        if request.startswith("exit "):
            return int(request.split()[1])
        folder, name, *words = request.rstrip("\n").split("\t")
        # The guest caches what it has read, so each answer needs a new file.
        printed = exchange / f"printed-{number}"
        with open(printed, "w") as output:
            done = subprocess.run([*tools[name], *words], cwd=folder, stdout=output, stderr=output)
        line.sendall(f"{done.returncode} {printed}\n".encode())
    sys.exit("The emulated machine has stopped before its command has ended.")


def run(exchange, cpu, *command):
    tools = host_tools()
    ours, theirs = socket.socketpair()
    words = qemu_command(cpu, make_initrd(exchange, command, tools), theirs)
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]) as qemu:
        theirs.close()
        try:
            return serve(exchange, ours, tools)
        except BaseException:
            qemu.kill()
            raise


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=CROSS_BUILD) as folder:
        sys.exit(run(Path(folder), *sys.argv[1:]))
