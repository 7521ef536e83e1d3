"""What the plots show, read back from matplotlib's own objects."""

import itertools

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.display.canvas import picture
from tests.likelihoods.examples import JOINT, JOINT_VECTOR, each

AWKWARD = ["<script>", "[/bold]", r"$\frac{$", "_private"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


def curves(ax):
    """The lines by their entries in the legend, which come in the same order."""
    labels = [text.get_text().split(",")[0] for text in ax.get_legend().get_texts()]
    return {label: line.get_data() for label, line in zip(labels, ax.lines, strict=False)}


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_a_density_is_drawn_with_its_interval_shaded(ax):
    assert rf.Beta(3, 9).plot(ax, mass=0.8, name="share") is ax
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, stats.beta(3, 9).pdf(x))
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    np.testing.assert_allclose([shaded.min(), shaded.max()], stats.beta(3, 9).interval(0.8))
    assert ax.get_xlabel() == "share"


@pytest.mark.parametrize(
    ("distributions", "top"),
    [((rf.Beta(50, 5), rf.Beta(3, 9)), 10.5), ((rf.Poisson(30), rf.Poisson(1)), 1 / np.e)],
)
def test_distributions_drawn_on_one_axes_all_stay_in_view(ax, distributions, top):
    for distribution in distributions:
        distribution.plot(ax)
    assert (
        ax.get_xlim()[0]
        <= distributions[1].ppf(0.01)
        < distributions[0].ppf(0.99)
        <= ax.get_xlim()[1]
    )
    assert top < ax.get_ylim()[1] < 1.2 * top
    assert len(ax.get_legend().get_texts()) == 2
    assert len({line.get_color() for line in ax.lines}) == len(ax.lines)


def test_counts_are_bars_and_spikes_have_their_own_axis(ax):
    (rf.Binomial(trials=4, probability=0.5) / 4).plot(ax)
    assert [bar.get_center()[0] for bar in ax.patches] == pytest.approx(np.arange(5) / 4)
    assert [16 * bar.get_height() for bar in ax.patches] == pytest.approx([1, 4, 6, 4, 1])
    spiked = rf.Mixture([rf.PointMass(1), rf.Normal(mean=0, sd=2)], weights=[0.3, 0.7])
    density, masses = spiked.plot(Figure()).figure.axes
    assert masses.lines[0].get_xydata().tolist() == [[1, pytest.approx(0.3)]]
    assert density.lines[0].get_ydata().max() == pytest.approx(0.7 * stats.norm(0, 2).pdf(0), 1e-3)


@pytest.mark.parametrize(
    "distribution",
    [
        rf.Beta(0.5, 0.5),
        rf.Gamma(shape=0.1, rate=1),
        rf.StudentT(df=1),
        rf.Lomax(shape=0.3, scale=1),
        rf.Normal(mean=1e9, sd=1e-3),
    ],
    ids=repr,
)
def test_poles_and_heavy_tails_leave_the_bulk_in_view(ax, distribution):
    distribution.plot(ax)
    (left, right), (lower, upper) = ax.get_xlim(), distribution.interval()
    assert left <= lower < upper <= right
    middle = distribution.median()
    assert (
        distribution.pdf(middle) * (middle if ax.get_xscale() == "log" else 1)
        > ax.get_ylim()[1] / 10
    )


def test_a_joint_distribution_divides_its_axes_among_its_marginals(ax):
    assert JOINT_VECTOR.plot(ax) is ax
    labels = [each.get_xlabel() for each in ax.figure.axes]
    assert labels == ["mean[0]", "mean[1]", "covariance[0, 0]", "covariance[1, 1]"]
    with pytest.raises(rf.InputError, match="subplot"):
        JOINT.plot(Figure().add_axes((0, 0, 1, 1)))


def test_a_fit_shows_prior_likelihood_and_posterior(ax):
    rf.fit(lk.Binomial(), 70, trials=200, prior=rf.Beta(2, 3)).plot(ax)
    shapes = {"posterior": (72, 133), "likelihood": (71, 131), "prior": (2, 3)}
    assert curves(ax).keys() == shapes.keys()
    for label, (x, y) in curves(ax).items():
        np.testing.assert_allclose(y, stats.beta(*shapes[label]).pdf(x))
    assert 0.2 < ax.get_xlim()[0] < ax.get_xlim()[1] < 0.5
    assert ax.get_xlabel() == "probability"


def test_an_improper_prior_shows_its_shape_and_an_improper_posterior_is_refused(ax):
    rf.fit(lk.Exponential(), [3, 1, 4, 1, 5]).plot(ax)
    x, y = curves(ax)["prior (improper"]
    np.testing.assert_allclose(x * y, (x * y)[0])
    with pytest.raises(rf.ImproperError):
        rf.fit(lk.Exponential()).plot(ax)


def test_a_forest_is_sorted_with_raw_estimates_beside_shrunken_ones(ax):
    prior = rf.Gamma(shape=2, rate=1)
    fit = rf.fit(lk.Poisson(), [3, 9, 0], by=list("abc"), prior=prior)
    medians, raw = (line.get_xdata() for line in fit.plot(ax).lines)
    assert (rows(ax), raw.tolist()) == (list("bac"), [9, 3, 0])
    np.testing.assert_allclose(medians, stats.gamma([11, 5, 2], scale=0.5).median())


def test_groups_that_differ_by_orders_of_magnitude_are_told_apart(ax):
    rf.fit(lk.Poisson(), [0, 40, 3000, 9e6], by=list("abcd")).plot(ax)
    ax.figure.draw_without_rendering()
    across = (ax.transData + ax.transAxes.inverted()).transform(ax.lines[0].get_xydata())[:, 0]
    assert np.diff([1, *across, 0]).max() < -0.02


def test_many_slopes_are_not_dwarfed_by_the_intercept(ax):
    x = np.random.default_rng(0).normal(size=(40, 7))
    rf.fit(lk.Regression(), 1e6 + x.sum(axis=1), predictors=x[:, 1:]).plot(ax)
    assert sorted(rows(ax)) == [f"x{i}" for i in range(6)]


def test_a_forest_counts_the_groups_that_have_no_answer(ax):
    rf.fit(lk.Exponential(), [1, 2], censored=[0, 1], by=["a", "b"]).plot(ax)
    assert (rows(ax), ax.get_ylabel()) == (["a"], "1 with no answer")


@pytest.mark.parametrize(("size", "options"), [(70, {}), (10_000, {}), (5, {"best": "lowest"})])
def test_labels_do_not_collide(size, options):
    keys = [f"{'a very long name ' * 5}{number}" for number in range(size)]
    fit = rf.fit(lk.Poisson(), np.arange(size) % 97, by=keys)
    figure = fit.plot(Figure(), **options).figure
    figure.draw_without_rendering()
    parts = [
        (*a.get_yticklabels(), a.xaxis.label, a.yaxis.label, a.get_legend()) for a in figure.axes
    ]
    shown = [p for p in itertools.chain(*parts) if not isinstance(p, Text) or p.get_text()]
    boxes = [part.get_window_extent() for part in shown]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("options", [{}, {"baseline": r"$\frac{$"}])
def test_keys_are_drawn_as_written(options):
    fit = rf.fit(lk.Poisson(), [3, 9, 1, 4], by=AWKWARD)
    svg = picture(lambda figure: fit.plot(figure, **options), "svg").decode()
    for key in AWKWARD:
        assert ">" + key.replace("<", "&lt;").replace(">", "&gt;") in svg


def test_a_comparison_shows_the_arms_and_their_lift(ax):
    fit = rf.fit(lk.Binomial(), [100, 123], trials=1000, by=["A", "B"], prior=rf.Beta(1, 1))
    arms, lifts = fit.plot(ax, baseline="A").figure.axes
    assert (len(arms.lines), arms.get_xlabel()) == (2, "probability")
    assert (rows(lifts), lifts.get_xlabel()) == (["B"], "lift against A")
    ends = lifts.collections[0].get_segments()[0][:, 0]
    np.testing.assert_allclose(ends + 1, rf.ratio(rf.Beta(124, 878), rf.Beta(101, 901)).interval())


def test_a_difference_stands_in_where_lift_misleads(ax):
    rf.fit(lk.Normal(sd=1), [0.1, 2], by=["A", "B"]).plot(ax, baseline="A", interval="hdi")
    assert ax.figure.axes[1].get_legend().get_texts()[0].get_text() == "median, 95% interval"
    assert ax.figure.axes[1].get_xlabel() == "difference against A"


def test_power_curves(ax):
    arm, rule = rf.Arm(n=50), rf.Rule(probability=0.975)
    trial = rf.Trial(lk.Normal(sd=10), treatment=arm, control=arm, success=[rule])
    effects, power = curves(trial.plot(ax, control=[3, 40]))["control mean 40"]
    np.testing.assert_allclose(
        power, stats.norm.cdf(effects / 2 - stats.norm.ppf(0.975)), atol=1e-8
    )
    assert power.min() < 0.01 < 0.99 < power.max()


@each(repeats=False)
def test_every_model_names_its_parameters_on_the_axes(example):
    for by in (None, np.arange(example.size) % 2):
        axes = example.fit(by=by).plot(Figure()).figure.axes
        assert [ax.get_xlabel() for ax in axes] == list(example.likelihood.parameters)


def test_without_axes_there_is_a_new_figure_and_no_setting_changes():
    from matplotlib import pyplot

    mpl.use("agg")
    before = dict(mpl.rcParams)
    first, second = rf.Beta(2, 2).plot(), rf.Beta(2, 2).plot()
    picture(rf.Beta(2, 2).plot, "svg")
    assert [pyplot.figure(n) for n in pyplot.get_fignums()[-2:]] == [first.figure, second.figure]
    assert dict(mpl.rcParams) == before
    pyplot.close("all")
