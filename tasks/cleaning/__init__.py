"""From a run's findings and the user's decisions to a clean data set."""
