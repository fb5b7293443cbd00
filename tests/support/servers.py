"""Real PostgreSQL, MLflow and Dask servers on loopback, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from audit import wait_until

PASSWORD = "hunter2@s3cret"


def postgres_programs():
    """Their folder, which Debian keeps off the PATH; None if they are absent."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """A command and its children, running while a `with` block does."""

    def __init__(self, log, *command, port=None, user=None, **environment):
        self.log, self.port, self._user = log, port, user
        self._command = list(map(str, command))
        self._environment = {"PYTHONPATH": python_path()} | environment

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command,
                env=os.environ | self._environment,
                cwd=self.log.parent,
                user=self._user,
                stdout=log,
                stderr=log,
                process_group=0,  # a new session would get a larger share of a busy machine
            )
        if self.port:
            wait_until(lambda: self.process.poll() is not None or self._answers())
            assert self.process.poll() is None, self.log.read_text()
        return self

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True

    def send(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self):
        if self.process.returncode is None:
            self.send(signal.SIGKILL)
            self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def python_path():
    return os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))


class Postgres(Server):
    def __init__(self):
        # It refuses to run as root, and its own user cannot enter pytest's folders.
        user = "postgres" if os.geteuid() == 0 else None
        self._folder = folder = Path(tempfile.mkdtemp(prefix="eartune-postgres-"))
        if user:
            shutil.chown(folder, user)
        (folder / "password").write_text(PASSWORD)
        self._programs, port = postgres_programs(), free_port()
        create = ["-D", "data", "-U", "lab", "-A", "scram-sha-256", "--pwfile=password", "-N"]
        create = [self._programs / "initdb", *create, "-E", "UTF8", "--no-locale"]
        subprocess.run(create, cwd=folder, user=user, check=True, capture_output=True)
        serve = [self._programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        super().__init__(folder / "log", *serve, port=port, user=user)

    def _answers(self):
        ask = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run(ask, check=False).returncode == 0

    def database(self, name):
        """Creates one, and returns its URL."""
        import psycopg

        url = f"postgresql://lab:{PASSWORD.replace('@', '%40')}@127.0.0.1:{self.port}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"

    def stop(self):
        """As in a crash: no goodbye to clients, and recovery at the next start."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)


def mlflow_server(folder, database):
    """Clients reach its artifacts, in `folder`, only through its proxy."""
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", f"--port={port}"]
    server = Server(
        folder / "mlflow.log",
        *command,
        "--host=127.0.0.1",
        f"--backend-store-uri={database}",
        f"--artifacts-destination={folder / 'artifacts'}",
        port=port,
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_DISABLE_TELEMETRY="true",
    )
    server.url = f"http://127.0.0.1:{port}"
    return server


def tls_settings(folder):
    """Dask's settings for a new self-signed certificate, as environment variables."""
    from distributed import Security

    made = Security.temporary()
    (folder / "cert.pem").write_text(made.tls_ca_file)
    (folder / "key.pem").write_text(made.tls_client_key)
    settings = {"CA_FILE": "cert.pem"}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"{role}__CERT": "cert.pem", f"{role}__KEY": "key.pem"}
    return {
        f"DASK_DISTRIBUTED__COMM__TLS__{key}": str(folder / name) for key, name in settings.items()
    }


def dask_scheduler(folder, tls, worker_ttl="60s"):
    port = free_port()
    server = Server(
        folder / "scheduler.log",
        *(sys.executable, "-m", "dask", "scheduler", "--protocol=tls", "--host=127.0.0.1"),
        *(f"--port={port}", "--no-dashboard", "--dashboard-address=127.0.0.1:0"),
        port=port,
        DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL=worker_ttl,
        **tls,
    )
    server.url = f"tls://127.0.0.1:{port}"
    return server


def dask_worker(folder, tls, scheduler, **environment):
    return Server(
        folder / "workers.log",
        *(sys.executable, "-m", "dask", "worker", scheduler.url, "--host=127.0.0.1"),
        *("--nthreads=1", "--memory-limit=0", "--no-nanny", f"--local-directory={folder}"),
        *("--no-dashboard", "--dashboard-address=127.0.0.1:0"),
        **tls | environment,
    )
