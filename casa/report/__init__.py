"""The page and the plot that show one separation."""
