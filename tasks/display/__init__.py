"""Text, figures and progress bars, with users' text kept harmless."""
