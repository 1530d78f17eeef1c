"""The config schema and the presets."""
