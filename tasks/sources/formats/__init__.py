"""File formats that hold samples for one source and labels for another."""
