"""How a program is built and run."""

from dataclasses import dataclass

from harness import pythons
from harness.builds import BUILD, CLANG, GCC, GCC_ON_LIBOMP, PROGRAMS, Build, make_once, output_of

LINK_MODES = {
    "pie": ["-fpie", "-pie"],
    "no-pie": ["-fno-pie", "-no-pie"],
    "mold": ["-fuse-ld=mold"],
    "static": ["-static"],
}
BARRIERS = ("PLAIN", "FORKJOIN", "REDUCTION")


@dataclass(frozen=True)
class Variant:
    build: Build
    variables: dict
    libraries: list

    def __str__(self):
        return " ".join([str(self.build), *map("=".join, self.variables.items())])

    def needs_one_team(self):
        """With its distributed barrier, libomp 14 hangs in some healthy programs with more."""
        return "dist,dist" in self.variables.values()

    def environment(self):
        return {**self.build.environment(), **self.variables}

    def compile(self, text, folder):
        source, executable = folder / "generated.c", folder / "generated"
        source.write_text(text)
        words = [self.build.compiler, "-fopenmp", "-pthread", self.build.optimize, f"-I{PROGRAMS}"]
        inputs = [source, records_object(), *self.libraries]
        output_of(*words, *self.build.flags, *inputs, "-o", executable)
        return executable


def records_object():
    path, source = BUILD / "programs" / "record-for-any-program.o", PROGRAMS / "record.c"
    words = ["gcc", "-D_GNU_SOURCE", "-O1", "-fPIC", "-c", source, "-o", path]
    return make_once(path, [source, PROGRAMS / "record.h"], lambda: output_of(*words))


def libomp_variables(chance, can_have_one_team):
    variables = {}
    if chance.random() < 0.5:
        variables["KMP_LOCK_KIND"] = chance.choice(["tas", "futex", "ticket", "queuing", "drdpa"])
    if chance.random() < 0.4:
        pattern = chance.choice(["linear", "tree", "hyper"] + ["dist"] * can_have_one_team)
        variables |= {f"KMP_{each}_BARRIER_PATTERN": f"{pattern},{pattern}" for each in BARRIERS}
    return variables


def choose(chance, can_have_one_team, embeds_python):
    build = chance.choice([GCC, GCC, CLANG, CLANG, GCC_ON_LIBOMP])
    # Only libgomp comes as an archive.
    can_be_static = build == GCC and not embeds_python
    link_mode = chance.choice([mode for mode in LINK_MODES if mode != "static" or can_be_static])
    flags = LINK_MODES[link_mode] + chance.choice([["-g"], ["-g"], [], ["-s"]])
    flags += chance.choice([[], [], [], ["-fno-plt"], ["-mcmodel=large"]])
    variables = libomp_variables(chance, can_have_one_team) if build.kind == "libomp" else {}
    policy = chance.choice([None, "passive", "passive", "active"])
    if policy:
        variables["OMP_WAIT_POLICY"] = policy
    build = build.but(
        optimize=chance.choice(["-O0", "-O1", "-O2", "-O3", "-Os"]),
        flags=tuple(flags),
        agent=link_mode != "static" and chance.random() < 0.25,
    )
    if embeds_python:
        variables["PYTHONHOME"] = pythons.SYSTEM.home
    return Variant(build, variables, pythons.SYSTEM.link_flags() if embeds_python else [])
