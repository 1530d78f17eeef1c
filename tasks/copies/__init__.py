"""Whether two pictures show the same shot, and the sets of copies that follow from it."""
