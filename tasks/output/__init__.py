"""What a run leaves outside the store: exports, the output folder and the summary."""
