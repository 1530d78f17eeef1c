"""Finding a stage's samples in the earlier result that it is laid onto."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import distinct, lookup
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context

# The setting that names the earlier catalog and this run's, when the reading changed between them.
MATCHED_BY = "matched_by_id"


def rows_before(context: Context, earlier: Array, hashes: Array) -> Array:
    """The row in `earlier` of each of `hashes`, or -1.

    A file that is read at another size or colour is another sample, so only its id can tell.
    """
    if (catalogs := context.settings.get(MATCHED_BY)) is None:
        return lookup(earlier, hashes)
    then, now = (CatalogView.at(context.store, key) for key in catalogs)
    row_of = dict(zip(then.ids[:].tolist(), lookup(earlier, then.hashes).tolist(), strict=True))
    first, _ = distinct(now.hashes)
    rows = np.array([row_of.get(id_, -1) for id_ in now.ids[first].tolist()])
    return np.asarray(rows[lookup(now.hashes[first], hashes)])
