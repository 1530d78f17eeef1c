"""The map: a picture in which neighbours stay together, laid out from the convex weights."""
