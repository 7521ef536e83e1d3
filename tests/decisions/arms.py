"""Arms of every kind, for the distributions that must hold between any two."""

import raiffa as rf
from raiffa import likelihoods as lk


def gamma(shape, rate):
    return rf.Gamma(shape=shape, rate=rate)


def normal(mean, sd):
    return rf.Normal(mean=mean, sd=sd)


def student(df, location, scale):
    return rf.StudentT(df, location=location, scale=scale)


CONTINUOUS = [
    rf.Beta(0.001, 10),
    rf.Beta(10, 0.001),
    rf.Beta(3e8, 7e8),
    rf.Beta(3, 7),
    gamma(0.002, 10),
    1 / gamma(0.6, 0.2),
    0.6 - gamma(0.5, 2),
    normal(0.3, 0.1),
    student(0.4, 1, 1),
    rf.Uniform(-1, 0.5),
    rf.Pareto(shape=2.5, minimum=0.2),
    rf.Laplace(location=0.2, scale=0.1),
    rf.Mixture([rf.Beta(2000, 8000), rf.Beta(0.7, 1)], weights=[0.9, 0.1]),
    rf.fit(lk.Binomial(), 3, trials=10, prior=rf.LogitNormal(mean_logit=0, sd_logit=1)).posterior,
]

WITH_ATOMS = [
    rf.Mixture([rf.PointMass(0), normal(0.3, 0.2)]),
    rf.Poisson(0.7),
    rf.Binomial(trials=4, probability=0.3) / 4,
    rf.PointMass(0.3),
]
