"""From eigenvectors to coordinates, for fitted samples and for new ones."""
