import shutil

import pytest
from harness.builds import LIBRARY, WITH_MATRIX
from harness.client import Library, LiveProcess, Space
from harness.programs import Program, kernel_writes_cores
from harness.summary import Summary
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


# These need what `make test-matrix` fetches.
NEED_MATRIX = "test_aarch64.py test_gdb_matrix.py test_llvm_plugin.py test_old_systems.py".split()
collect_ignore = [] if WITH_MATRIX else NEED_MATRIX


def pytest_addoption(parser):
    parser.addoption("--support-table", help="where to write the support table")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Summary(config.getoption("--support-table", None)))


def pytest_report_header():
    return "cores: " + ("the kernel's" if kernel_writes_cores() else "gcore's")


@pytest.fixture
def launch(tmp_path):
    """Starts any command. It ends with the test, and its cores go too."""
    programs = []

    def launch(command, environment):
        programs.append(Program(command, environment, tmp_path / str(len(programs))))
        return programs[-1]

    yield launch
    for program in programs:
        program.close()
        shutil.rmtree(program.folder)


@pytest.fixture
def start(launch):
    """Starts a scenario, and waits until it is ready. Keywords go into its environment."""

    def start(build, source, *arguments, **variables):
        command = [build.compile(source), *arguments]
        return launch(command, {**build.environment(), **variables}).await_ready()

    return start


@pytest.fixture
def open_space():
    """Opens a process through the standard calls. In the end all memory must be back."""
    libraries, spaces = {}, []

    def open_space(program, version=None):
        """`version` is that of OpenMP which the tool was written for."""
        if version not in libraries:
            libraries[version] = Library(LIBRARY, version)
        spaces.append(Space(libraries[version], LiveProcess(program.pid)))
        return spaces[-1]

    yield open_space
    for space in spaces:
        space.close()
    assert not any(library.blocks for library in libraries.values())
