"""The user's decisions: labels, exclusions and dismissed findings, which follow their images."""
