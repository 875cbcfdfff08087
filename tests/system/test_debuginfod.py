"""Debug files from a server on the loopback address, which speaks debuginfod's protocol."""

import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from harness import tools
from harness.builds import GCC, output_of


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        threads = Path(f"/proc/{server.program.pid}/task").glob("*/status")
        server.tracers += [re.search(r"TracerPid:\s*(\d+)", t.read_text())[1] for t in threads]
        server.asked.append(self.path)
        if self.path not in server.files:
            return self.send_error(404)
        body = server.files[self.path].read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def address_of(path):
    build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1]
    return f"/buildid/{build_id}/debuginfo"


@pytest.fixture
def server(launch, tmp_path):
    """Has the debug files of a stripped program that hangs, split by dwz as distributions do."""
    stripped, debug, twin, shared = (tmp_path / name for name in ("hangs", "a", "b", "shared"))
    shutil.copy(GCC.compile("hangs.c"), stripped)
    for copy in (debug, twin):
        output_of("objcopy", "--only-keep-debug", stripped, copy)
    output_of("dwz", "-m", shared, "-M", "/nowhere/shared.debug", debug, twin)
    output_of("strip", stripped)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {address_of(stripped): debug, address_of(shared): shared}
        server.asked, server.tracers = [], []
        server.program = launch([stripped, "lock_order"], GCC.environment()).await_ready()
        server.environment = {
            "PATH": os.environ["PATH"],
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def look(server, *words, status=0):
    done = tools.run_inspector(*words, env=server.environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_server_is_asked_only_on_request_and_never_in_a_pause(server):
    assert "hangs.c:" not in look(server, "-p", server.program.pid)
    assert not server.asked
    text = look(server, "--debuginfod", "-p", server.program.pid)
    assert "deadlock (" in text and re.search(r"lock_order.*hangs\.c:\d+", text)
    assert sorted(server.asked) == sorted(server.files)
    assert set(server.tracers) == {"0"}


def test_a_core(server):
    assert "hangs.c:" in look(server, "--debuginfod", server.program.core())


def test_a_server_without_the_file_changes_nothing(server):
    server.files = {}
    text = look(server, "--debuginfod", "-p", server.program.pid)
    assert server.asked and "deadlock (" in text and "debuginfod:" not in text


def test_the_file_of_another_build_is_not_used(server):
    server.files = dict.fromkeys(server.files, GCC.compile("regions.c"))
    text = look(server, "--debuginfod", "-p", server.program.pid, status=1)
    assert "is not the debug file of" in text and "regions.c" not in text


def test_a_server_that_is_down_is_named(server):
    server.shutdown()
    server.server_close()
    text = look(server, "--debuginfod", "-p", server.program.pid, status=1)
    assert "deadlock (" in text and "fetched from debuginfod: Connection refused" in text


def test_the_option_needs_an_address():
    done = tools.run_inspector("--debuginfod", "core", env={})
    assert done.returncode == 2 and "DEBUGINFOD_URLS" in done.stderr
