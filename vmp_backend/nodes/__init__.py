"""Mixing nodes: how the sources' log powers give rise to what is observed in one bin."""
