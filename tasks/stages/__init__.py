"""One module for each stage: its typed view, and the `compute` that writes it.

Whoever reads a stage imports its module, so `compute` imports SciPy and numba only when it runs.
`tasks.graph` declares how the stages connect.
"""
