"""Settings and questions that the tests of successive runs share."""

import shutil

import numpy as np
import pandas as pd

from anlle.store.store import Store

KEEP_ONE = {"retention__keep": 1}
FINDINGS_ONLY = KEEP_ONE | {"stages__targets": ["findings"]}
OURS = ("mass_removal", "mass_change", "reading_changed")


def alerts(record):
    return {alert.kind: alert for alert in record.alerts if alert.kind in OURS}


def runs(workspace):
    return Store(workspace.store).runs.ids()


def by_id(run, values):
    return pd.DataFrame(values, index=run.ids.tolist())


def moved(before, after):
    """The median step of the shared rows, as a share of the earlier RMS radius."""
    steps = np.linalg.norm((after - before).dropna(), axis=1)
    return np.median(steps) / np.sqrt(before.var(ddof=0).sum())


def unmount(photos, how="absent"):
    """Returns the function that brings the images back, as copies: their stamps are new."""
    mount, away = photos.path / "nas", photos.path.with_name("away")
    mount.rename(away)
    if how == "empty":
        mount.mkdir()
    elif how == "dangling":
        mount.symlink_to(photos.path.with_name("nowhere"))

    def remount():
        if mount.is_symlink():
            mount.unlink()
        shutil.copytree(away, mount, dirs_exist_ok=True)

    return remount
