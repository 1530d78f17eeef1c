"""The process of our Prefect server. Its arguments are its parent and its socket's descriptor.

`prefect server start` would outlive a killed parent, and takes its port only seconds after it
has found it free.
"""

import gc
import socket
import sys

from anlle.flows.server import children

# Enough to finish migrating a new database, which must not be left half done.
GRACE_SECONDS = 30

if __name__ == "__main__":
    children.end_with(int(sys.argv[1]), GRACE_SECONDS)
    gc.disable()  # Start-up makes millions of lasting objects, which are slow to scan.

    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(), log_level="warning", timeout_graceful_shutdown=1)
    gc.freeze()
    gc.enable()
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=int(sys.argv[2]))])
