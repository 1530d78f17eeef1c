"""The page's script: the modules in assets/script, joined into one.

A page opened from disk may not import files. So that joining is all it takes, a module imports
and exports by name only, and no two modules have a top-level name in common.
"""

import re
from graphlib import TopologicalSorter
from importlib.resources import files

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def joined_script() -> str:
    folder = files("anlle.tasks.report") / "assets" / "script"
    names = sorted(file.name for file in folder.iterdir() if file.name.endswith(".js"))
    sources = {name: (folder / name).read_text(encoding="utf-8") for name in names}
    imports = {name: _IMPORT.findall(source) for name, source in sources.items()}
    ordered = (sources[name] for name in TopologicalSorter(imports).static_order())
    return _EXPORT.sub("", _IMPORT.sub("", "\n".join(ordered)))
