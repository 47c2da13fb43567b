"""One module for each kind of thing. Each lists its handlers in `ROUTES`."""
