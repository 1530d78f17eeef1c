"""One module for each stage; `tasks.graph` declares how they connect."""
