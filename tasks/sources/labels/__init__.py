"""Labels that come from another file than the samples."""
