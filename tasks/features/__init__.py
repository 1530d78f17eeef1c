"""From samples to the vectors that are embedded."""
