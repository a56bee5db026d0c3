"""The method of van Erp, Podusenko, Ignatenko and de Vries (2021), for any mixing node."""
