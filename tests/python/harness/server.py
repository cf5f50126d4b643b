"""The built binary, run as an operator runs it."""

import contextlib
import itertools
import os
import re
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import contextd
import grpc

ROOT = Path(__file__).parents[3]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()
BINARY = BUILD / "contextd"
PORTS = ["CONTEXTD_LISTEN", "CONTEXTD_METRICS_LISTEN"]
FIRST_PORT = 20000 + 500 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
OWN_PORTS = itertools.cycle(range(FIRST_PORT, FIRST_PORT + 500))


def run(*arguments, **options):
    # Tests run side by side, so none may take a default port.
    options["env"] = options.get("env", os.environ) | dict.fromkeys(PORTS, "127.0.0.1:0")
    return subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def free_port():
    """Below those that the kernel hands out, so that nothing takes it while its server restarts."""
    for port in OWN_PORTS:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def is_serving(address, service=""):
    with grpc.insecure_channel(address) as channel:
        request = b"\n" + bytes([len(service)]) + service.encode()
        return channel.unary_unary("/grpc.health.v1.Health/Check")(request, timeout=30) == b"\x08\x01"


def code_of(call):
    """The name of the status that it ends with."""
    try:
        call()
    except contextd.ContextdError as error:
        return error.code.name
    return "OK"


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, folder, *flags, env=None, command=(BINARY,), host="127.0.0.1", **options):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.command, self.flags, self.options = command, flags, options
        self.env = os.environ | {"CONTEXTD_DATA_DIR": str(self.folder / "data")} | (env or {})
        self.address = f"{host}:{free_port()}"
        self.start()
        self.client = contextd.Client(self.address, timeout=60)

    def start(self):
        """After a stop, on the same port."""
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve", f"--listen={self.address}", "--metrics_listen=127.0.0.1:0", *self.flags],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=self.env,
                **self.options,
            )
        with self.process.stdout as output:
            banner = [output.readline() for _ in range(4)]
        assert banner[2], self.log()
        self.metrics_url, self.http_url = banner[2].split()[1], banner[3].split()[1]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def restart(self):
        assert self.stop() == 0, self.log()
        self.start()

    def log(self):
        return (self.folder / "log").read_text()

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        with urllib.request.urlopen(self.metrics_url) as page:
            series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", page.read().decode(), re.MULTILINE)
        return sum(float(value) for has, value in series if all(f'{k}="{v}"' in has for k, v in labels.items()))

    def settle(self, seconds=60):
        wait_for(lambda: self.metric("contextd_index_backlog") + self.metric("contextd_chat_backlog") == 0, seconds)

    def mebibytes(self, field="VmRSS"):
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) // 1024

    def is_idle(self):
        def ticks():
            return sum(map(int, Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]))

        before = ticks()
        time.sleep(0.5)
        return ticks() - before < 5

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.client.close()
        if self.process.poll() is None:
            assert self.stop() == 0, self.log()
