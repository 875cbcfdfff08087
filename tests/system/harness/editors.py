"""GDB as editors drive it."""

import json
import subprocess

from .builds import PLUGIN


def over_mi(debugger, pid, *commands):
    """The result record of each command."""
    words = [debugger, "-q", "-nx", "--interpreter=mi", "-iex", f"source {PLUGIN}", "-p", str(pid)]
    script = "".join(f"{number}{command}\n" for number, command in enumerate(commands, 1))
    script += "-gdb-exit\n"
    done = subprocess.run(
        words, input=script, capture_output=True, text=True, errors="replace", timeout=100
    )
    results = [line for line in done.stdout.splitlines() if line.partition("^")[0].isdigit()]
    assert len(results) == len(commands) and "Python Exception" not in done.stdout, done.stdout
    return [line.partition("^")[2] for line in results]


class Adapter:
    """A client of the Debug Adapter Protocol, for a `with` block."""

    def __init__(self, debugger, *commands):
        words = ["timeout", "100", debugger, "-q", "-nx", "-i", "dap"]
        for command in (f"source {PLUGIN}", *commands):
            words += ["-iex", command]
        self._process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._count, self._received = 0, []

    def send(self, command, **arguments):
        self._count += 1
        message = {"seq": self._count, "type": "request", "command": command}
        body = json.dumps({**message, "arguments": arguments}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def await_message(self, **wanted):
        while not (found := [each for each in self._received if wanted.items() <= each.items()]):
            header = self._process.stdout.readline()
            assert header.startswith(b"Content-Length:"), header
            self._process.stdout.readline()
            self._received.append(json.loads(self._process.stdout.read(int(header.split()[1]))))
        return found[0]

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        answer = self.await_message(request_seq=self._count)
        assert answer["success"], answer
        return answer.get("body")

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.send("disconnect", terminateDebuggee=True)
        self._process.communicate()
