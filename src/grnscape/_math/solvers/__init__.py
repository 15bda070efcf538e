"""The graphical lasso and its inputs, on a CPU or in torch."""
