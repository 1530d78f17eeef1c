"""The coordinates that users get: those of `project`, moved onto the previous run's."""

import numpy as np

from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES, lookup
from anlle.lle_ops.embedding.alignment import Motion, movement
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.conventions import MAP_DIMENSION


def compute(context: Context) -> Result:
    project = context.input("project")
    key = context.settings.get("aligned_to")
    onto = context.store.stage("align", key) if key else None
    hashes = project.hashes
    before = lookup(onto.hashes, hashes) if onto else np.full(len(hashes), -1)
    shared = before >= 0

    runs = [*(onto.attrs["runs"] if onto else []), context.run.record.run]
    arrival = np.full(len(hashes), len(runs) - 1)
    if onto:
        arrival[shared] = onto["arrival"][:][before[shared]]
    present, arrival = np.unique(arrival, return_inverse=True)
    result = Result(
        {"hashes": ("sample byte", project["hashes"]), "arrival": ("sample", arrival)},
        {"runs": [runs[i] for i in present], "n_shared": int(shared.sum()), "movement": {}},
    )
    for d in sorted({*project.attrs["dims"], MAP_DIMENSION}):
        name, axis = f"coordinates_{d}", f"dimension_{d}"
        coordinates, motion = project[name][:], Motion.none(d)
        if onto and name in onto and shared.sum() >= FEWEST_SAMPLES:
            target = onto[name][:][before[shared]]
            motion = Motion.between(coordinates[shared], target)
            coordinates = motion(coordinates)
            median, most = np.quantile(movement(target, coordinates[shared]), [0.5, 0.95])
            result.attrs["movement"][str(d)] = {"median": median, "p95": most}
        result.arrays[name] = (f"sample {axis}", coordinates)
        result.arrays[f"rotation_{d}"] = (f"unaligned_{d} {axis}", motion.rotation)
        result.arrays[f"shift_{d}"] = (axis, motion.shift)
    return result
