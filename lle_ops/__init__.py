"""The mathematics: arrays in, arrays out, a block of rows at a time."""
