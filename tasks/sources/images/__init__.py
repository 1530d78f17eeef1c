"""Image files, in a folder or an archive."""
