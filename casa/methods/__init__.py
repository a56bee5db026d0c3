"""The separation methods, behind one protocol."""
