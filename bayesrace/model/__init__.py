"""The description of a model, its priors, and its PyMC graph."""
