"""The one error of this package."""


class CodebookError(ValueError):
    """A codebook cannot be built or used as asked."""
