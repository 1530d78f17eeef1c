"""Run the named cases, or all of them, and print a Markdown table.

Measurements that fall short of their targets are then listed on standard error.
"""

import argparse
import sys

from benchmarks import (
    alerts,
    bucket,
    cleaning,
    copies,
    devices,
    features,
    findings,
    formats,
    growth,
    joining,
    labels,
    limits,
    maps,
    mislabels,
    photographs,
    quality,
    reading,
    report,
    rules,
    scale,
    search,
    speed,
    usps,
    year,
)
from benchmarks.harness import apart, run_case

CASES = {
    "maps": maps.maps,
    "large-map": maps.large_map,
    "optimiser": maps.optimiser,
    "still": maps.still,
    "dense-labels": labels.dense,
    "few-labels": labels.few,
    "findings": findings.findings,
    "findings-cost": findings.cost,
    "quality": quality.quality,
    "copies-cifar": copies.cifar,
    "copies-flowers": copies.flowers,
    "copies-look-alikes": copies.look_alikes,
    "mislabels": mislabels.mislabels,
    "cleaning-cifar": cleaning.cifar,
    "cleaning-scale": cleaning.scale,
    "strays": rules.strays,
    "rules-cost": rules.cost,
    "search": search.search,
    "photographs-flowers": photographs.flowers,
    "photographs-cifar": photographs.cifar,
    "photographs-large": photographs.large,
    "usps": usps.usps,
    "peer": speed.peer,
    "fashion": speed.fashion,
    "million": speed.million,
    "paper": scale.paper,
    "out-of-core": scale.out_of_core,
    "approximate": scale.approximate,
    "million-vectors": scale.million_vectors,
    "growth": growth.growth,
    "bucket": bucket.bucket,
    "alerts": alerts.alerts,
    "year": year.year,
    "features": features.features,
    "devices": devices.devices,
    "reading": reading.reading,
    "joining": joining.joining,
    "report": report.report,
    "formats": formats.formats,
    "limits": limits.limits,
}
GROUPS = {
    group: [name for name in CASES if name.startswith(f"{group}-")]
    for group in ("photographs", "copies", "cleaning")
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join([*CASES, *GROUPS]))
    asked = parser.parse_args().cases or list(CASES)
    names = [name for each in asked for name in GROUPS.get(each, [each])]
    if unknown := set(names) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    print("| Work | Measured |\n| --- | --- |", flush=True)
    missed = [line for name in names for line in apart(run_case, CASES[name])]
    for line in missed:
        print(f"Short of its target ({line.target}): {line.work}", file=sys.stderr)


if __name__ == "__main__":
    main()
