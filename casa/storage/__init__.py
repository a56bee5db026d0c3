"""Output that appears whole, and versioned HDF5 files."""
