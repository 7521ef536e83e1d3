"""The error that each numerical method may leave, and the budgets within which it must converge.

The `PROMISED_` values are rows of the table in docs/accuracy.md. Each working tolerance is a share
of the promise that it serves, so that errors which add up still keep that promise.
"""

from math import log

# The absolute error in a probability from one integral: a contrast or a numeric posterior.
PROMISED_PROBABILITY = 1e-9
# The relative error in a tail probability, down to `PROMISED_TAIL`.
PROMISED_RELATIVE, PROMISED_TAIL = 1e-6, 1e-30
# The error in a moment or an expected loss, as a share of the spread.
PROMISED_MOMENT = 1e-7
# The error in a probability or a log evidence from a grid over several parameters.
PROMISED_GRID = 1e-6
# Where far tails are known only roughly, a moment must be the same with each of these cut off.
TAIL_CUTS = 1e-15, 1e-12

# The relative error of adaptive quadrature and of a density table, unless the caller gives another.
QUADRATURE = PROMISED_PROBABILITY / 10
# The same for an integrand that is itself an integral, and for an expectation. The error estimates
# are of the interpolating polynomial, which is far less accurate than its integral.
NESTED_QUADRATURE = PROMISED_PROBABILITY
# The absolute error in the cdf of a contrast, and in the chance that an arm is best, on a grid.
CONVOLUTION, BEST_ARM = 0.15 * PROMISED_PROBABILITY, 0.3 * PROMISED_PROBABILITY
# The error that the last step of a search for a quantile leaves in its probit.
NEWTON_PROBIT = 0.2 * PROMISED_PROBABILITY
EXPECTED_LOSS = PROMISED_MOMENT / 10
# How closely two successive trapezoid grids agree. The finer one, which is kept, is much closer.
TRAPEZOID = 0.3 * PROMISED_GRID
# The error of an interpolated quantile, as a share of the distribution's width.
INTERPOLATED_QUANTILE = 2e-12

# The mass that a Gauss grid leaves out on each side.
OUTSIDE_MASS = 1.4e-11
# The drop in log density to which a trapezoid grid, and a density table, reach.
TRAPEZOID_DEPTH = -log(PROMISED_GRID) + 9
TABLE_DEPTH = -log(PROMISED_TAIL * PROMISED_RELATIVE) + 22

# The relative rounding error of a value that took a few dozen operations.
ROUNDING = 40 * 2.0**-52

# The most nodes of a fixed rule, and the most panels of an adaptive one, for one integral.
MAX_NODES, MAX_PANELS = 2**22, 2000
# The most panels in one pass over some densities of a table. A jump takes about forty.
MAX_TABLE_PANELS = 2**16
# The most times that an adaptive rule halves a panel.
MAX_BISECTIONS = 200
# The values of an integrand that are held at once, over all the integrals of a batch.
VALUES_PER_CHUNK = 2**18
