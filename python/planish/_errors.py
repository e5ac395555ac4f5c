"""The errors that Planish raises."""


class Error(Exception):
    """The base of every error that Planish raises."""


class ModelError(Error):
    """The model is malformed, or one of its operators refuses its operands."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class UnsupportedError(Error):
    """The model is valid, but beyond what Planish does or past a stated limit."""


class ArgumentError(Error, ValueError):
    """An option or an input is wrong."""


class OutOfMemoryError(Error, MemoryError):
    """Memory ran out, or a tensor would be larger than all of it."""
