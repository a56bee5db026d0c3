"""The error that this package raises for unusable input."""


class ModelError(ValueError):
    """A source model, or the data for one, cannot be used."""
