"""One table reader for each file format and each kind of Python object."""
