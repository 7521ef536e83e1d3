"""What `fit` needs of a derived likelihood: rules for rows, statistics, kernels and predictives."""
