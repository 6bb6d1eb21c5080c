"""Algorithms with no reference values: planted problems, and conditions of optimality."""

import numpy as np
import pytest

import tensorkit.matlab as ttb
from tensorkit.losses import Huber
from tensorkit.matlab.create_problem import CPProblem, MissingData, TuckerProblem, create_problem
from tensorkit.matlab.gcp.fg_setup import setup
from tensorkit.matlab.gcp.handles import Objectives
from tensorkit.matlab.gcp.optimizers import LBFGSB, Adam
from tensorkit.matlab.gcp.samplers import GCPSampler, Samplers, StratifiedCount
from tests.helpers import shared_file

SHAPE, QUIET = (14, 12, 10), {"printitn": 0}


def planted(**options):
    return ttb.create_problem(
        **{"Size": SHAPE, "Noise": 0.01, "Lambda_Generator": np.ones} | options
    )[0]


def counts():
    factors = [
        np.repeat([[1, 0.1], [0.1, 1]], size // 2, axis=0) * np.linspace(1, 2, size)[:, None]
        for size in SHAPE
    ]
    return ttb.create_problem(Soln=ttb.ktensor(factors), Sparse_Generation=3000)[0]


def near(truth):
    return ttb.create_guess(Soln=truth, Factor_Generator="pertubation", Pertubation=0.3)


def test_the_amino_acids_stop_where_matlab_does():
    X = ttb.load(shared_file("amino_tensor_toolbox.mat"))["X"]
    assert (type(X), X.shape, X[1, 2, 3]) == (ttb.tensor, (5, 201, 61), pytest.approx(1.29))
    out = ttb.cp_als(X, 3, init="nvecs", **QUIET)[2]
    assert (out["iters"], round(out["fit"], 9)) == (43, 0.974431165)


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (ttb.cp_als, {}),
        (ttb.cp_orth_als, {"stop_orth": 2}),
        (ttb.cp_opt, {}),
        (ttb.cp_arls, {"nsamplsq": 60}),
        (ttb.cp_arls, {"mix": False, "nsamplsq": 60, "truefit": True}),
        (ttb.cp_arls_lev, {"nsamplsq": 100}),
    ],
)
@pytest.mark.parametrize("scale", [1, 1e-12])
def test_least_squares_finds_the_planted_model(solver, options, scale):
    problem = planted()
    start = ttb.ktensor(near(problem["Soln"]))
    scale = 1 if solver is ttb.cp_opt else scale
    model = solver(problem["Data"] * scale, 2, init=start, **options, **QUIET)[0]
    assert model.score(problem["Soln"] * scale)[0] > 0.98
    assert np.all(np.diff(model.weights) <= 0)


def test_sparse_data_and_sums_give_what_their_full_forms_do():
    K, S = counts().values()
    start = near(K)
    fits = [
        ttb.cp_als(X, 2, 0, 5, init=start, **QUIET)[0].full()
        for X in (ttb.sumtensor([S, K]), S + K)
    ]
    assert (fits[0] - fits[1]).norm() < 1e-9 * fits[1].norm()
    best = ttb.cp_als(S, 2, init=start, **QUIET)[2]["fit"]
    assert (
        ttb.cp_arls_lev(S, 2, nsamplsq=3000, init=start, truefit="final", **QUIET)[2]["fit"]
        > best - 0.01
    )


def test_cp_opt_ends_at_a_stationary_point_within_its_bounds():
    X = planted(Factor_Generator="rand", Noise=0.5)["Data"]
    model, _, info = ttb.cp_opt(X, 3, lower=0, init="rand", gtol=1e-9, ftol=0, **QUIET)
    assert info["f"] == pytest.approx((X - model).norm() ** 2 / X.norm() ** 2)
    for factor, slope in zip(model.U, model.fg(X, X.norm() ** 2)[1], strict=True):
        assert np.abs(np.minimum(factor, slope)).max() < 1e-5


@pytest.mark.parametrize("sparse", [False, True])
def test_cp_wopt_fills_the_holes(sparse):
    problem = planted(M=0.8 if sparse else 0.5, Sparse_M=sparse, Noise=0)
    X, W, truth = (problem[key] for key in ("Data", "Pattern", "Soln"))
    X = X if sparse else X / W
    model, _, out = ttb.cp_wopt(X, W, 2, init=near(truth), verbosity=0)
    assert (model.full() - truth).norm() < 1e-3 * truth.norm()
    assert out["f"] == pytest.approx(np.sum((model.mask(W) - truth.mask(W)) ** 2) / 2, rel=1e-4)


@pytest.mark.parametrize("algorithm", ["mu", "pdnr", "pqnr"])
def test_cp_apr_meets_the_optimality_conditions(algorithm):
    problem = counts()
    S = problem["Data"]
    S[0, :, :] = S[:, -1, :] = 0
    model, _, out = ttb.cp_apr(S, 3, algorithm, stoptol=1e-5, maxiters=5000, **QUIET)
    x, m = S.double(), model.double()
    assert out["obj"] == pytest.approx(np.sum(x * np.log(m + (x == 0))) - m.sum())
    slopes = ttb.tensor(1 - x / (m + (x == 0)))
    for n in range(3):
        assert model.U[n].sum(axis=0) == pytest.approx(1)
        assert (
            np.abs(np.minimum(model.U[n] * model.weights, slopes.mttkrp(model.U, n))).max() < 1e-4
        )


@pytest.mark.parametrize(
    "kind",
    [
        "normal",
        "binary",
        "bernoulli-logit",
        "count",
        "poisson-log",
        "rayleigh",
        "gamma",
        "huber (0.2)",
        "negative-binomial (3)",
        "beta (0.5)",
    ],
)
def test_gcp_opt_ends_at_a_stationary_point(kind):
    X, W = ttb.tenrand(SHAPE) + 0.1, ttb.tenrand(SHAPE) > 0.2
    X = (X > 0.6) * 1 if kind[:3] in ("bin", "ber") else X
    model, _, info = ttb.gcp_opt(X, 1, type=kind, mask=W, pgtol=1e-7, factr=1, **QUIET)
    value, slope, _ = setup(kind)
    assert info["finalf"] == pytest.approx(np.sum(value(X.double(), model.double()) * W.data))
    slopes = ttb.tensor(slope(X.double(), model.double())) * W
    assert max(np.abs(slopes.mttkrp(model.U, n)).max() for n in range(3)) < 1e-2


@pytest.mark.parametrize(
    "options",
    [
        {"rate": 0.03},
        {"rate": 0.03, "sampler": "semi-stratified"},
        {"rate": 0.03, "sampler": "uniform", "fsampler": "uniform", "fsamp": 50_000},
        {"opt": "sgd", "rate": 3e-3},
        {"opt": "adagrad", "rate": 5},
    ],
)
def test_stochastic_gcp_finds_the_planted_counts(options):
    problem = counts()
    model, _, info = ttb.gcp_opt(
        problem["Data"], 2, type="count", epciters=200, maxiters=10, gsamp=300, **options, **QUIET
    )
    assert model.score(problem["Soln"])[0] > 0.9
    assert np.all(np.diff(info["fest_trace"]) <= 0)


def test_pyttb_spellings():
    truth, X = create_problem(CPProblem(SHAPE, noise=0.2), MissingData(missing_ratio=0.5))
    assert X.nnz == np.prod(SHAPE) / 2
    assert np.linalg.norm(X.mask(X) - truth.mask(X)) == pytest.approx(
        0.2 * np.linalg.norm(truth.mask(X))
    )
    truth, X = create_problem(TuckerProblem((5, 5, 4), symmetric=[(0, 1)], num_factors=(2, 2, 3)))
    assert X.issymmetric([0, 1])
    assert (X - truth).norm() == pytest.approx(0.1 * truth.norm())
    S = counts()["Data"]
    exact = ttb.gcp_opt(S.full(), 2, setup(Objectives.POISSON), LBFGSB(), **QUIET)[0]
    sampler = GCPSampler(
        S, gradient_sampler=Samplers.STRATIFIED, gradient_samples=StratifiedCount(200, 300)
    )
    rough = ttb.gcp_opt(
        S, 2, Objectives.POISSON, Adam(0.03, epoch_iters=200, max_iters=8), sampler=sampler, **QUIET
    )[0]
    assert rough.score(exact)[0] > 0.93


def test_a_state_replays_a_run():
    first, params = ttb.create_problem(size=(3, 4, 5), m=0.3)
    assert ttb.create_problem(**params)[0]["Data"].isequal(first["Data"])
    model, _, info = ttb.cp_opt(first["Data"], 2, **QUIET)
    assert ttb.cp_opt(first["Data"], 2, state=info["params"]["state"], **QUIET)[0].isequal(model)


def test_binary_problems_follow_their_odds():
    X, odds, _ = ttb.create_problem_binary((30, 30, 30), 3, verbosity=0)
    assert X.nnz == pytest.approx((odds.full() / (odds.full() + 1)).collapse(), rel=0.1)


@pytest.mark.parametrize(
    "options", [{}, {"unique": False}, {"nonneg": True, "nolambda": True}, {"l2weight": 1}]
)
def test_symmetric_cp(options):
    truth = ttb.symktensor([1, 2], ttb.tenrand((5, 2)).data ** 2, 4)
    model, _ = ttb.cp_sym(truth.full(), 2, **options)
    assert model.score(truth)[0] > 0.999
    assert ttb.cp_isym(truth, 2)[0].score(truth)[0] > 0.999


def test_tucker_sym_finds_an_exact_subspace():
    S = ttb.symktensor([1, 2], ttb.matrandnorm(6, 2), 3).to_tensor()
    assert (ttb.tucker_sym(S, 2, **QUIET)[0].full() - S).norm() < 1e-10


@pytest.mark.parametrize("options", [{}, {"Concave": True}, {"Shift": 9}, {"Shift": -9}])
def test_eigenpairs_solve_their_equations(options):
    A = (ttb.tenrand((3,) * 4) - 0.5).symmetrize()
    value, x, flag, _, start = ttb.eig_sshopm(A, **options)
    assert flag == 0
    assert (value < A.ttsv(start)) == (options in ({"Concave": True}, {"Shift": -9}))
    np.testing.assert_allclose(A.ttsv(x, 0), value * x, atol=1e-6)
    B = ttb.tendiag([1, 2, 3], A.shape)
    value, x, flag = ttb.eig_geap(A, B, MaxIts=20_000, **options)
    np.testing.assert_allclose(A.ttsv(x, 0), value * B.ttsv(x, 0), atol=1e-6)
    value, x, *_ = ttb.eig_sshopmc(A, Shift=2, MaxIts=5000)
    np.testing.assert_allclose(A.ttsv(x, 0), value * x, atol=1e-5)


def test_eigenpair_flags():
    assert ttb.eig_sshopm(ttb.tenzeros((2, 2, 2)), Shift=0)[2] == -1
    assert ttb.eig_sshopm(ttb.tenrand((3, 3, 3)).symmetrize(), MaxIts=2)[2:4] == (-2, 2)


def test_printing_follows_printitn(capsys):
    X = ttb.tenrand(SHAPE)
    ttb.cp_als(X, 2, tol=0, MAXITERS=7, printitn=3)
    assert capsys.readouterr().out.count("Iter") == 2
    ttb.cp_als(X, 2, **QUIET)
    ttb.hosvd(X, 0.5, verbosity=0)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: ttb.cp_als(X, 2, tolerance=1), "tolerance"),
        (lambda X: ttb.cp_als(X, 2, dimorder=[1, 2, 3]), "dimorder"),
        (lambda X: ttb.cp_als(X * (X > 0.5) / (X > 0.5), 2), "cp_wopt"),
        (lambda X: ttb.cp_apr(X, 2, kappa=0.1), "kappa"),
        (lambda X: ttb.cp_apr(-X, 2), "negative"),
        (lambda X: ttb.cp_opt(X, 2, method="fminunc"), "fminunc"),
        (lambda X: ttb.cp_wopt(X, X, 2), "0 and 1"),
        (lambda X: ttb.cp_wopt(X, X > 0, 2, opt_options={"StopTol": 1}), "StopTol"),
        (lambda X: ttb.gcp_opt(X, 2, type="normal", rate=0.1), "rate"),
        (lambda X: ttb.gcp_opt(X, 2, type="huber"), "parameter"),
        (lambda X: ttb.gcp_opt(X, 2, type=Huber()), "parameter"),
        (lambda X: ttb.gcp_opt(X, 2, type="binary"), "0 and 1"),
        (lambda X: ttb.cp_sym(X, 2), "symmetric"),
        (lambda X: ttb.ttm(X, [np.eye(3)] * 3, -1), "exclude_dims"),
        (lambda X: ttb.create_problem(Sizes=3), "Sizes"),
        (lambda X: ttb.parafac(X, 1, [0, 0, 2]), "plot"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(ttb.tenrand((3, 3, 3)))


def test_options_come_in_a_dict_and_counts_as_floats():
    X = planted()["Data"]
    assert ttb.cp_als(X, 2.0, {"Tol": 0, "maxiters": 3e0}, printitn=False)[2]["iters"] == 3
    assert ttb.cp_wopt(X, X != 0, 2, opt_options={"maxits": 2e0})[2]["OptOut"].nit == 2
    with pytest.raises(TypeError, match="'tolerance'"):
        ttb.cp_nmu(X, 2, {"tolerance": 1})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cp_apr", {"maxiters": 2, "init": ttb.ktensor([np.eye(n, 2) + 1 for n in SHAPE])}),
        ("cp_arls", {"maxepochs": 2}),
        ("cp_arls_lev", {"maxepochs": 2, "nsamplsq": 50, "nsampfit": 50, "init": "RRF"}),
    ],
)
def test_params_replay_a_run(name, options):
    X, fit = counts()["Data"].full(), getattr(ttb, name)
    M, _, out = fit(X, 2, **options, **QUIET)
    assert fit(X, 2, **out["params"])[0].isequal(M)


def test_starts_of_other_kinds():
    X = ttb.tenrand((3, 3, 3)).symmetrize()
    model = ttb.hosvd(X, 0, 0, ranks=[2, 2, 2]).to_tensorkit()
    assert np.array_equal(ttb.tucker_als(X, 2, init=model, **QUIET)[1][1], model.factors[1])
    assert ttb.cp_als(X, 2, init=ttb.symktensor(2, X), **QUIET)[1].issymmetric()
    assert ttb.cp_als(X, 1, init=[np.ones(3)] * 3, **QUIET)[0].ncomponents == 1


@pytest.mark.parametrize("kind", [ttb.sptensor, lambda X: ttb.hosvd(X, 0, 0)])
def test_cp_sym_needs_symmetry_in_any_class(kind):
    X = ttb.tenrand((2, 2, 2))
    assert ttb.cp_sym(kind(X.symmetrize()), 1)[0].shape == X.shape
    with pytest.raises(ValueError, match="symmetric"):
        ttb.cp_sym(kind(X), 1)


def test_gcp_opt_heeds_iprint_and_lower(capsys):
    X = ttb.tenrand((3, 4, 2))
    ttb.gcp_opt(X, 1, Objectives.GAUSSIAN, LBFGSB(maxiter=2, iprint=1), **QUIET)
    assert "Iter" in capsys.readouterr().out
    with pytest.raises(ValueError, match="lower=-1"):
        ttb.gcp_opt(X, 1, type="rayleigh", lower=-1)


def test_create_problem_in_matlab_spelling():
    info = planted(Factor_Generator=lambda m, n: np.ones((m, n)), Symmetric=[], Soln=[])
    assert (info["Soln"].U[1] == 1).all()
    pattern = ttb.tenrand(SHAPE) < 0.5
    assert planted(M=pattern, Sparse_M=True)["Data"].ones().isequal(pattern)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"missing_params": MissingData(0.5)}, "missing_params"),
        ({"Type": "Tucker", "Lambda_Generator": "randn"}, "Lambda_Generator"),
        ({"Type": "Tucker", "Core_Generator": "orthogonal"}, "Core_Generator"),
        ({"Soln": ttb.ktensor([np.eye(3)] * 3), "Symmetric": [0, 1]}, "Symmetric"),
        ({"Soln": ttb.ktensor([np.eye(2)] * 3)}, "Size"),
        ({"M": np.ones((2, 2))}, "pattern"),
    ],
)
def test_create_problem_refuses_what_would_have_no_effect(options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        ttb.create_problem(Size=[3, 3, 3], **options)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda X: ttb.cp_opt(X, 1, lower=[0, 0]), "lower"),
        (lambda X: ttb.cp_opt(X, 1, ftol="small"), "ftol"),
        (lambda X: ttb.eig_sshopm(X, Tol=None), "Tol"),
    ],
)
def test_bad_values_of_options_are_named(call, named):
    with pytest.raises(TypeError, match=named):
        call(ttb.tenones((2, 2, 2)))
