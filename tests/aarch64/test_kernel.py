"""The inspector and the agent on a real AArch64 kernel, and that kernel's cores on this machine."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import tools
from harness.builds import BUILD, output_of
from harness.programs import read_records
from harness.truth import Score, Truth
from test_aarch64 import LIBOMP, cross_compile

CROSS_BUILD = BUILD / "aarch64"
PACKAGES = CROSS_BUILD / "root"
# What mounting a folder of the host needs, in order.
MODULES = "virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p".split()


@dataclass(frozen=True)
class Case:
    runtime: str
    optimize: str
    source: str
    scenario: str
    agent: bool = False

    def __str__(self):
        return f"{self.runtime}{self.optimize}-{self.scenario}" + "-agent" * self.agent

    def prepare(self, root):
        """Puts the program into the machine's files, and gives its line of the plan."""
        program = cross_compile(self.runtime, self.optimize, self.source)
        shutil.copy(program, root / "opt")
        settings = ["LD_PRELOAD=/opt/lib/libompd-agent.so"] * self.agent
        return " ".join([str(self), *settings, f"/opt/{program.name}", self.scenario]) + "\n"


CASES = [
    Case("libomp", "-O0", "regions.c", "nested"),
    Case("libgomp", "-O0", "regions.c", "nested", agent=True),
    Case("libomp", "-O0", "hangs.c", "lock_order", agent=True),
    Case("libomp", "-O2", "hangs.c", "lock_order", agent=True),
    Case("libgomp", "-O2", "hangs.c", "lock_order"),
]


def lay_out_files(root):
    for folder in ("bin", "lib", "modules", "opt"):
        (root / folder).mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("init"), root)
    shutil.copy(PACKAGES / "bin" / "busybox", root / "bin")
    for number, name in enumerate(MODULES):
        module = next((PACKAGES / "lib" / "modules").rglob(f"{name}.ko"))
        shutil.copy(module, root / "modules" / f"{number}-{name}.ko")
    for pattern in ("*.so.?", "*.so.1.0"):
        for library in PACKAGES.glob(f"**/aarch64-linux-gnu/{pattern}"):
            shutil.copy(library, root / "lib")
    shutil.copy(LIBOMP / "libomp.so.5", root / "lib")
    for folder in ("bin", "lib"):
        shutil.copytree(CROSS_BUILD / folder, root / "opt" / folder)


@pytest.fixture(scope="module")
def machine(request, tmp_path_factory):
    """Boots once, for all the chosen cases. The folder has its `root` and its `results`."""
    folder = tmp_path_factory.mktemp("machine")
    root, results = folder / "root", folder / "results"
    results.mkdir()
    lay_out_files(root)
    cases = [item.callspec.params["case"] for item in request.session.items]
    (root / "plan").write_text("".join(case.prepare(root) for case in cases))
    output_of("sh", "-c", "find . | cpio --quiet -o -H newc >../initrd", cwd=root)
    qemu = ["nice", "-n", "19", "qemu-system-aarch64", "-M", "virt", "-m", "1024", "-smp", "2"]
    qemu += ["-cpu", "max,pauth-impdef=on", "-nographic", "-nic", "none", "-no-reboot"]
    qemu += ["-kernel", next(PACKAGES.glob("boot/vmlinuz-*")), "-initrd", folder / "initrd"]
    qemu += ["-append", "quiet panic=-1 cryptomgr.notests"]
    qemu += ["-fsdev", f"local,id=host,path={results},security_model=none"]
    qemu += ["-device", "virtio-9p-device,fsdev=host,mount_tag=results"]
    with open(folder / "console", "w") as console:
        subprocess.run(qemu, stdin=subprocess.DEVNULL, stdout=console, check=True, timeout=3600)
    assert len(os.listdir(results)) == len(cases), (folder / "console").read_text()
    return folder


def check(case, records, report):
    assert not report["problems"]
    if case.source == "hangs.c":
        causes = [record for record in records if "causes" in record]
        found = [(finding["kind"], sorted(finding["threads"])) for finding in report["findings"]]
        assert (causes[0]["causes"], sorted(cause["lwp"] for cause in causes)) in found
    else:
        score = Score(Truth(records, case.source), report)
        assert not score.wrong and not score.unknown_about("shape")
        assert case.optimize == "-O2" or not score.unknown
    assert not case.agent or all(each["certainty"] == "exact" for each in report["findings"])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_live_and_on_the_core_there_and_here(case, machine):
    folder = machine / "results" / str(case)
    records = read_records(folder / "records")
    for name in ("live.json", "core.json"):
        check(case, records, json.loads((folder / name).read_text()))
    check(case, records, tools.report_of("--sysroot", machine / "root", folder / "core"))
