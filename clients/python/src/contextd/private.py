"""A server that belongs to one program."""

import atexit
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import grpc
from contextd.client import Client
from contextd.errors import ContextdError
from typing_extensions import Self


class _PlainClient(Client):
    _reads_environment = False


def _binary() -> str:
    bundled = Path(__file__).parent / "server/bin/contextd"
    if found := str(bundled) if bundled.exists() else shutil.which("contextd"):
        return found
    raise FileNotFoundError("this package has no server: install the Linux wheel, or put `contextd` on the PATH")


class LocalServer:
    """What `local` returns. It unpacks as `client, url`."""

    client: Client
    # The HTTP port. Under it, the proxy is at /openai/v1, /anthropic and /gemini, and the inspector at /ui/.
    url: str

    def __init__(self, data_dir: str | os.PathLike[str] | None, flags: tuple[str, ...]) -> None:
        self._owner = os.getpid()
        with ExitStack() as stack:
            if data_dir is None:
                data_dir = tempfile.mkdtemp(prefix="contextd-")
                stack.callback(shutil.rmtree, data_dir, ignore_errors=True)
            log = stack.enter_context(tempfile.TemporaryFile("w+"))
            ports = ["--listen=127.0.0.1:0", "--http_listen=127.0.0.1:0", "--metrics_listen", "", "--only_own_user"]
            # Settings meant for a shared server must not reach this one, but the keys of model servers have no flags.
            variables = {k: v for k, v in os.environ.items() if not k.startswith("CONTEXTD_") or k.endswith("_KEY")}
            process = subprocess.Popen(
                [_binary(), "serve", f"--data_dir={os.fspath(data_dir)}", "--until_input_ends", *ports, *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=variables,
                start_new_session=True,  # Ctrl-C is the program's to handle.
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            assert process.stdout
            _, rpc, _, http = (process.stdout.readline().split() for _ in range(4))
            if not http:
                log.seek(0)
                raise ContextdError(grpc.StatusCode.UNAVAILABLE, f"the server did not start: {log.read().strip()}")
            self.client, self.url = stack.enter_context(_PlainClient(rpc[-1])), http[-1]
            self._stack = stack.pop_all()
        atexit.register(self.close)

    def close(self) -> None:
        """Stops the server now, and deletes a temporary store."""
        atexit.unregister(self.close)
        if os.getpid() == self._owner:  # A forked child must leave its parent's server running.
            self._stack.close()

    def __iter__(self) -> Iterator[Any]:
        return iter((self.client, self.url))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def local(data_dir: str | os.PathLike[str] | None = None, *flags: str) -> LocalServer:
    """Starts a server on free loopback ports, for this user alone. It stops with this program, even if that is killed.

    Without `data_dir`, the store is temporary. `flags` are further ones of `contextd serve`.
    """
    return LocalServer(data_dir, flags)
