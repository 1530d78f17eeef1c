"""Tables with a sample in each row and a feature in each column."""
