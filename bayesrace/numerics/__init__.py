"""Array-level numerics: Numba kernels and the simulator. Nothing here imports PyMC or pandas."""
