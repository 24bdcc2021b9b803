"""Plain models. Their faster layers are in `styleops.kernels`."""
