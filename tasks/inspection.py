"""What one stored stage holds."""

from typing import Any

from anlle.tasks.run import Run


def describe_stage(run: Run, name: str) -> dict[str, Any]:
    stage = run.stage(name)
    attrs = dict(stage.attrs)
    recipe = {
        key: attrs.pop(key) for key in ("version", "settings", "inputs", "seconds", "warnings")
    }
    del attrs["stage"]
    arrays = {
        array.name: {"shape": array.shape, "dims": array.dims, "dtype": array.dtype.name}
        for array in stage.values()
    }
    return {
        "run": run.record.run,
        "name": name,
        "key": stage.key,
        "path": str(stage.path),
        "bytes": stage.n_bytes,
        **recipe,
        "arrays": arrays,
        "statistics": attrs,
    }
