"""What `fit` needs of a derived likelihood: rules, statistics, kernels and predictives."""
