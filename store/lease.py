"""The write lock of a store in a bucket: a lease that expires unless it is renewed.

The lease is a series of numbered objects, and belongs to whoever created the highest. Taking it,
renewing it and giving it up all create the next number, which a bucket lets only one writer do.
Its age is read off the server's clock, so the machines' clocks need not agree.
"""

import json
import logging
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from typing import Any
from uuid import uuid4

from anlle.lle_ops.errors import AnlleError
from anlle.store.locations import BucketPath
from anlle.store.processes import has_died, pid_space
from anlle.store.s3 import BucketError, RefusedError

logger = logging.getLogger(__name__)

LEASE = ".lease"
LEASE_SECONDS = 60.0
_RENEWALS, _POLL_SECONDS = 6, 1.0
# An empty object that is written to ask the server something, such as the time.
CLOCK = "clock"


class LostLeaseError(AnlleError):
    """An error for a run whose lease has ended, so that the store may have another writer."""


@contextmanager
def leased(store: BucketPath) -> Iterator["Lease"]:
    """Wait for the lease, and keep it. Meanwhile, no change to `store` passes once it is lost."""
    lease, ended = Lease(BucketPath(store.bucket, store.key) / LEASE, LEASE_SECONDS), Event()
    _require_exclusive_writes(lease.folder / CLOCK)
    if not lease.take():
        logger.warning("Waiting for another process to finish with %s", store)
        while not lease.take():
            time.sleep(_POLL_SECONDS)

    def keep() -> None:
        while not ended.wait(lease.seconds / _RENEWALS):
            with suppress(BucketError, LostLeaseError):  # The run's next change will tell.
                lease.renew()

    Thread(target=keep, daemon=True).start()
    store.fence.check = lease.check
    try:
        yield lease
    finally:
        ended.set()
        store.fence.check = None
        with suppress(BucketError):  # Then it expires.
            lease.give_up()


def _require_exclusive_writes(probe: BucketPath) -> None:
    """Refuse a server that lets an object be created twice. It would give the lease twice, too."""
    with suppress(FileExistsError):
        for _ in range(2):
            probe.write_bytes(b"", only_new=True)
        raise RefusedError(
            f"The server of s3://{probe.bucket} ignores If-None-Match, so two runs could write to "
            "the store at once. Upgrade the server, or keep the store on a disk."
        )


@dataclass
class Lease:
    folder: BucketPath
    seconds: float
    _holder: str = field(default_factory=lambda: uuid4().hex)
    _number: int = 0
    _etag: str | None = None
    _is_held: bool = False
    _renewed: tuple[float, float] = (0, 0)
    _lock: Lock = field(default_factory=Lock)

    def take(self) -> bool:
        entries = self.folder.entries()
        if numbers := [name for name in entries if name.isdigit()]:
            last = entries[name := max(numbers)]
            if not self._is_over(self._terms(name), last.written):
                return False
            self._number, self._etag = int(name), last.etag
        self._is_held = self._advance(self.seconds)
        return self._is_held

    def check(self) -> None:
        """Renew the lease if half its term has passed, and raise if it is lost.

        The other half is the margin for a request that is already under way.
        """
        # The first clock may stand still while a laptop sleeps, and the second may be set back.
        age = max(time.monotonic() - self._renewed[0], time.time() - self._renewed[1])
        if age > self.seconds / 2 or not self._is_held:
            self.renew()

    def renew(self) -> None:
        with self._lock:
            self._is_held = self._is_held and self._advance(self.seconds)
        if not self._is_held:
            raise LostLeaseError(
                f"This run lost its lease on {self.folder.parent}, as happens when it stalls for "
                f"{self.seconds:g} s while another waits. It publishes nothing: run it again."
            )

    def give_up(self) -> None:
        with self._lock:
            was_held, self._is_held = self._is_held, False
            if was_held:
                self._advance(0)

    def _advance(self, seconds: float) -> bool:
        """Create the next number. False if somebody else has been there."""
        started, name = (time.monotonic(), time.time()), f"{self._number + 1:012d}"
        terms = {"holder": self._holder, "host": platform.node(), "pid": os.getpid()}
        content = json.dumps(terms | {"pid_space": pid_space(), "seconds": seconds}).encode()
        try:
            (self.folder / name).write_bytes(content, only_new=True)
            is_new = True
        except FileExistsError:
            # It may be our own, from a request whose answer was lost.
            if self._terms(name).get("holder") != self._holder:
                return False
            is_new = False
        entries = {name: each for name, each in self.folder.entries().items() if name.isdigit()}
        before = entries.get(f"{self._number:012d}")
        # Old numbers are deleted, so a writer that slept long enough finds its next one free.
        if max(entries, default="") != name or (before and before.etag) != self._etag:
            return False
        self._number, self._etag = self._number + 1, entries.pop(name).etag
        if not is_new:  # There is no telling how old it is.
            return self._advance(seconds)
        self._renewed = started
        with suppress(BucketError):
            self.folder.delete(entries)
        return True

    def _terms(self, name: str) -> dict[str, Any]:
        with suppress(FileNotFoundError, ValueError, TypeError):
            return dict(json.loads((self.folder / name).read_bytes()))
        return {}

    def _is_over(self, terms: dict[str, Any], written: float) -> bool:
        seconds = terms.get("seconds", self.seconds)
        if not seconds or has_died(terms.get("pid_space"), terms.get("pid", 0)):
            return True
        (clock := self.folder / CLOCK).write_bytes(b"")
        now = clock.entry()
        # The server counts whole seconds.
        return now is not None and bool(now.written - written > seconds + 1)
