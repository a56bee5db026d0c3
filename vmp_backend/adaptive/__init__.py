"""The default method: the scale sum node, with mixtures that have memory and adapt."""
