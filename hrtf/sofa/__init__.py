"""SOFA (AES69) files, which are HDF5 underneath."""
