"""Special functions, root finding, quadrature and interpolation.

Functions take floats or float arrays, which broadcast, and give back the same. They never warn
and check no parameters: that is done where a distribution is made. docs/numerics.md says which
integrator or interpolant suits which job.
"""
