"""PostgreSQL and MariaDB servers for the tests, each on a free port of the loopback address, with its own folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from haogua.exporting.running import outputs_of, typed

HOST = "127.0.0.1"
_TYPES = {"number": "DOUBLE PRECISION", "boolean": "BOOLEAN", "text": "TEXT", "time": "TIME(6)"}
_OWN_TYPES = {
    "postgres": {"date": "DATE", "datetime": "TIMESTAMP", "duration": "INTERVAL"},
    "mysql": {"date": "DATE", "datetime": "DATETIME(6)", "duration": "DOUBLE"},
}


class Server(NamedTuple):
    dialect: str
    connection: object

    def execute(self, query):
        """Return the names of the result's columns, and its rows."""
        if self.dialect == "postgres":
            rows = self.connection.run(query)
            return [own["name"] for own in self.connection.columns or ()], rows
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return [own[0] for own in cursor.description or ()], cursor.fetchall()

    def load(self, inputs, frame):
        """Make the table `data`, with a first column `row_id`. The drivers quote its cells."""
        from pg8000.native import literal

        mark, types = '"' if self.dialect == "postgres" else "`", _TYPES | _OWN_TYPES[self.dialect]
        has_zones = self.dialect == "postgres"
        kinds = {own.name: "TIMESTAMPTZ" if own.time_zone and has_zones else types[own.kind] for own in inputs}
        listed = "".join(f", {mark}{name.replace(mark, 2 * mark)}{mark} {kind}" for name, kind in kinds.items())
        columns = [typed(frame[own.name], own, keeps_zone=has_zones) for own in inputs]
        if self.dialect == "mysql":
            columns = [own.dt.total_microseconds() / 1e6 if own.dtype == pl.Duration else own for own in columns]
        quote = literal if self.dialect == "postgres" else self.connection.escape
        rows = [f"({', '.join(map(quote, row))})" for row in zip(range(frame.height), *columns, strict=True)]
        self.execute("DROP TABLE IF EXISTS data")
        self.execute(f"CREATE TABLE data (row_id INT{listed})")
        for start in range(0, len(rows), 1000):
            self.execute(f"INSERT INTO data VALUES {', '.join(rows[start : start + 1000])}")

    def run(self, export, frame):
        self.load(export.program.inputs, frame)
        return outputs_of(export.program, sorted(self.execute(export.content.decode())[1], key=lambda row: row[0]))


def program_of(name):
    debian = [str(own) for own in sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    return shutil.which(name, path=os.pathsep.join([*debian, os.environ.get("PATH", ""), "/usr/sbin"]))


@contextmanager
def _running(set_up, start, connect):
    """Neither server runs as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
        probe.close()
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(set_up(folder), check=True, **options)
        with subprocess.Popen(start(folder, port), **options) as server:
            try:
                with closing(_once_up(server, lambda: connect(port))) as connection:
                    yield connection
            finally:
                server.terminate()


def _once_up(server, connect):
    deadline = time.monotonic() + 120
    while True:
        try:
            return connect()
        except Exception:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@contextmanager
def postgres():
    from pg8000.native import Connection

    settings = [f"listen_addresses={HOST}", "unix_socket_directories=", "fsync=off", "jit=off"]
    with _running(
        lambda folder: [program_of("initdb"), "-D", f"{folder}/data", "-U", "tests", "-E", "UTF8", "--no-locale", "-N"],
        lambda folder, port: [
            program_of("postgres"),
            "-D",
            f"{folder}/data",
            "-p",
            str(port),
            *(f"--{own}" for own in settings),
        ],
        lambda port: Connection("tests", HOST, "postgres", port),
    ) as connection:
        yield Server("postgres", connection)


@contextmanager
def mariadb():
    import pymysql

    def start(folder, port):
        places = [f"--datadir={folder}", f"--socket={folder}/socket", f"--port={port}", f"--bind-address={HOST}"]
        engine = ["--skip-innodb", "--default-storage-engine=Aria", "--character-set-server=utf8mb4"]
        return [program_of("mariadbd"), "--no-defaults", "--skip-grant-tables", *places, *engine]

    with _running(
        lambda folder: ["mkdir", f"{folder}/tests"],
        start,
        lambda port: pymysql.connect(host=HOST, port=port, database="tests"),
    ) as connection:
        yield Server("mysql", connection)
