"""The one error of this package."""


class HeadError(ValueError):
    """A file or a set of responses cannot be used as a head."""
