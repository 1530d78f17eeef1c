"""Files that hold one array of samples."""
