"""One module for each stage: its typed view, its `compute`, and the `STAGE` that declares it.

Whoever reads a stage imports its module, so `compute` imports SciPy and numba only when it runs.
`tasks.graph` lists the stages.
"""
