"""A real PostgreSQL of the tests' own, on a private port."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

from harness.server import BUILD, free_port, wait_for


class Postgres:
    def __init__(self, parent=None, pgvector=False, host="127.0.0.1"):
        self.host = host
        self.bin = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        self.pgvector = pgvector
        if pgvector:
            # The build folder may be closed to the user that it runs as.
            self.bin = Path(tempfile.mkdtemp(prefix="contextd-pgvector-")) / "bin"
            self.bin.parent.chmod(0o755)
            subprocess.check_call(["cp", "-a", "bin", "lib", "share", self.bin.parent], cwd=BUILD / "tools/pgvector")
        self.folder = tempfile.mkdtemp(prefix="contextd-pg-", dir=parent)
        self.port = free_port()
        # It refuses to run as root. Popen's `user` would fork this process, and gRPC's fork handlers can crash.
        self.as_user = []
        if os.geteuid() == 0:
            self.as_user = ["setpriv", "--reuid=nobody"]
            shutil.chown(self.folder, "nobody")
        # This collation orders text unlike its bytes, as most databases' do.
        setup = (
            "--no-sync --auth=trust --username=test --encoding=UTF8 --locale=C --locale-provider=icu --icu-locale=en"
        )
        subprocess.check_output([*self.as_user, self.bin / "initdb", self.folder, *setup.split()], cwd="/")
        Path(self.folder, "pg_hba.conf").write_text("host all all samenet trust\n")
        self.start()

    def start(self):
        command = [self.bin / "postgres", "-D", self.folder, "-h", self.host, "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen([*self.as_user, *command], cwd="/")
        wait_for(self.is_ready)

    def is_ready(self):
        assert self.process.poll() is None, "PostgreSQL has exited"
        return subprocess.run([self.bin / "pg_isready", "-q", "-d", self.url("postgres")]).returncode == 0

    def stop(self, how=signal.SIGINT):
        """SIGQUIT stops it as a crash would."""
        self.process.send_signal(how)
        self.process.wait(60)

    def url(self, database):
        return f"postgresql://test@{self.host}:{self.port}/{database}"

    def psql(self, url):
        return [self.bin / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url]

    def sql(self, url, statement):
        return subprocess.check_output([*self.psql(url), "-c", statement], text=True).strip()

    def new_database(self):
        name = f"d{uuid.uuid4().hex}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        if self.pgvector:
            self.sql(self.url(name), "CREATE EXTENSION vector")
        return self.url(name)

    @contextlib.contextmanager
    def pooled(self, url):
        """The same database behind PgBouncer, in transaction mode."""
        port, settings = free_port(), Path(self.folder) / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=test\n[pgbouncer]\nlisten_addr=127.0.0.1\n"
            f"listen_port={port}\nunix_socket_dir=\nauth_type=any\npool_mode=transaction\ndefault_pool_size=6\n"
            "server_round_robin=1\n"
        )
        # The build folder may be closed to the user that it runs as.
        program = shutil.copy(BUILD / "tools/pgbouncer/usr/sbin/pgbouncer", self.folder)
        url = url.replace(f":{self.port}/", f":{port}/")
        with subprocess.Popen([*self.as_user, program, settings], cwd="/") as process:
            try:
                wait_for(lambda: subprocess.run([self.bin / "pg_isready", "-q", "-d", url]).returncode == 0)
                yield url
            finally:
                process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)
        if self.pgvector:
            shutil.rmtree(self.bin.parent)
