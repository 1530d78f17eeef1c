"""The system's Chromium and Firefox, headless, and kept from any traffic of their own."""

import shutil

BROWSERS = ("chromium", "firefox")
_CHROMIUM_QUIET = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
# Playwright's own preferences turn off updates and telemetry. With these, no name resolves.
_FIREFOX_QUIET = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def launch(playwright, name, downloads=None):
    """None if the machine lacks that browser. Firefox saves its downloads in `downloads`."""
    if not (program := shutil.which(name) or shutil.which(f"{name}-esr")):
        return None
    if name == "chromium":
        return playwright.chromium.launch(executable_path=program, args=_CHROMIUM_QUIET)
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=program,
        firefox_user_prefs=_FIREFOX_QUIET,
        downloads_path=downloads,
    )
