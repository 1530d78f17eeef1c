"""Reaching loopback directly, while downloads keep the user's proxy."""

import os
import urllib.request

import httpx

from anlle.lle_ops.errors import InputError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def bypass_proxies_for_loopback() -> None:
    """Add loopback to `no_proxy`, for this process and those that it starts.

    A proxy would look for 127.0.0.1 on its own machine.
    """
    proxies = urllib.request.getproxies()
    exempt = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    if not proxies or "*" in exempt:
        return
    for scheme, address in proxies.items():
        if scheme in ("http", "https", "all") and "://" in address:
            _require_known_kind(scheme, address)
        # Once `no_proxy` is set, Python no longer asks macOS or Windows for their proxies.
        os.environ.setdefault(f"{scheme}_proxy", address)
    os.environ["no_proxy"] = ",".join(dict.fromkeys([*exempt, *_LOOPBACK]))


def _require_known_kind(scheme: str, address: str) -> None:
    """Refuse a proxy that httpx does not support: Prefect fails on it even if it is bypassed."""
    try:
        httpx.Proxy(address)
    except (ValueError, httpx.InvalidURL):
        raise InputError(
            f"Prefect cannot start with the proxy in {scheme.upper()}_PROXY. Give an address that "
            "begins with http://, https:// or socks5://. `anlle run --direct` takes any."
        ) from None
