"""The particle filter of Nix, Kleinschmidt and Hohmann (2003), as the paper has it."""
