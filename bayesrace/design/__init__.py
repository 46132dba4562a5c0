"""From formulas and trials to cells, coefficients and the kernel's slots."""
