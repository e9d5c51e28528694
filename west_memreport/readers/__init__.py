"""One module a file format. Readers know nothing of output."""
