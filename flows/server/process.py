"""The process in which a Prefect server runs: `python -m anlle.flows.server.process PORT [HOME]`.

It prints its API's address, or nothing if it cannot have the port, and serves until its standard
input closes. So it never outlives its parent, however that ends. Without a HOME it is a bare API
whose database is thrown away. The first line of standard input is the password that it asks of
every caller: any user of the machine can read a command line.
"""

import asyncio
import gc
import json
import os
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

# Enough to finish migrating a new database, which must not be left half done.
GRACE_SECONDS = 30


def main(port: str, home: str | None = None) -> None:
    password = sys.stdin.readline().rstrip("\n")
    # Listening from the start makes the first request wait until the server is ready.
    listener = socket.create_server(("127.0.0.1", int(port)))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    settings = {
        "PREFECT_API_URL": f"{origin}/api",
        # By default Prefect lets every web page read its answers, and asks for no password.
        # The password also guards the websockets, to which browsers apply no CORS, and stops a
        # page that has pointed its own host name at 127.0.0.1.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_API_AUTH_STRING": password,  # The server is also its own client.
    }
    print(settings["PREFECT_API_URL"], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nobody reads the pipe from here on.
    gc.disable()  # Start-up makes millions of lasting objects, which are slow to scan.
    if home is None:
        _serve_temporarily(listener, settings)
    else:
        _serve_from(Path(home), listener, settings)


def _serve_temporarily(listener: socket.socket, settings: dict[str, str]) -> None:
    home = tempfile.mkdtemp(prefix="anlle-server-")
    # No setting of the user's, in a variable or in a file, may point this at a real database.
    os.chdir(home)
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ.update(
        settings,
        PREFECT_HOME=home,
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
    )

    def discard() -> None:
        shutil.rmtree(home, ignore_errors=True)

    _exit_with_parent(discard)
    try:
        asyncio.run(_create_tables())
        _run(listener, bare=True, stop=threading.Event())
    finally:
        discard()


def _serve_from(home: Path, listener: socket.socket, settings: dict[str, str]) -> None:
    os.environ.update(settings, PREFECT_HOME=str(home))
    # A relative address keeps the UI within one origin, also as `localhost` or through a tunnel.
    os.environ.setdefault("PREFECT_SERVER_UI_API_URL", "/api")
    os.environ.setdefault("PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT", "false")
    # Prefect deletes old events by default, but not the artifacts of a deleted run.
    os.environ.setdefault("PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED", "events,orphans")
    # These events are most of what a scheduled run writes, and only repeat its tasks' states.
    brief = {f"prefect.task-run.{state}": "PT1H" for state in ("Pending", "Running", "Cached")}
    os.environ.setdefault(
        "PREFECT_SERVER_SERVICES_DB_VACUUM_EVENT_RETENTION_OVERRIDES", json.dumps(brief)
    )
    # Leases kept in memory are lost in a crash, and their concurrency slots never come free.
    os.environ.setdefault(
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE",
        "prefect.server.concurrency.lease_storage.filesystem",
    )
    # Prefect unpacks its UI into its own package, which only the installer may be able to write.
    if (spec := find_spec("prefect")) and not os.access(Path(str(spec.origin)).parent, os.W_OK):
        os.environ.setdefault("PREFECT_SERVER_UI_STATIC_DIRECTORY", str(home / "ui"))
    stop = threading.Event()

    def wind_down() -> None:
        stop.set()
        time.sleep(GRACE_SECONDS)

    _exit_with_parent(wind_down)
    _run(listener, bare=False, stop=stop)


def _exit_with_parent(clean_up: Callable[[], None]) -> None:
    """Call `clean_up` and end this process as soon as its standard input closes."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        clean_up()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


async def _create_tables() -> None:
    """Create the final schema at once: replaying every migration triples the server's start."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    engine = await database.engine()
    async with engine.begin() as connection:
        # Not `create_all`, which fails on an index that Prefect declares twice.
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                if index.unique:  # Upserts rely on these. The rest only speed up large tables.
                    await connection.execute(CreateIndex(index, if_not_exists=True))
    await engine.dispose()


def _run(listener: socket.socket, *, bare: bool, stop: threading.Event) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=bare, webserver_only=bare)
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))

    def relay() -> None:
        stop.wait()
        server.should_exit = True

    threading.Thread(target=relay, daemon=True).start()
    if not stop.is_set():
        server.run(sockets=[listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
