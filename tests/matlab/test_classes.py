"""The conventions of the nine classes, checked against plain NumPy on dense copies."""

import operator
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_matrix

import tensorkit as tk
import tensorkit.matlab as ttb
from tests.helpers import LETTERS, assert_close, cp_dense, seeds, tucker_dense, unfolding

shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4).map(tuple)
KINDS = ["tensor", "sptensor", "ktensor", "ttensor", "sumtensor"]


def made(kind, rng, shape):
    """An object, and its entries worked out without it."""
    x = rng.integers(-2, 3, shape) * (rng.random(shape) < 0.6) * 1.0
    factors = [rng.standard_normal((size, 2)) for size in shape]
    if kind == "tensor":
        return ttb.tensor(x), x
    if kind == "sptensor":
        return ttb.sptensor(np.argwhere(x), x[x != 0], shape), x
    if kind == "ktensor":
        return ttb.ktensor(factors, [2, -1]), cp_dense([2, -1], factors)
    core = rng.standard_normal((2,) * len(shape))
    if kind == "ttensor":
        return ttb.ttensor(core, factors), tucker_dense(core, factors)
    parts, arrays = zip(*(made(part, rng, shape) for part in KINDS[:4]), strict=True)
    return ttb.sumtensor(list(parts)), sum(arrays)


def same(actual, expected):
    if isinstance(actual, ttb.sptensor):
        assert actual.vals.shape == (actual.nnz, 1) == (np.count_nonzero(expected), 1)
    values = actual.double() if hasattr(actual, "double") else actual
    np.testing.assert_allclose(values, np.asarray(expected, float), atol=1e-11, strict=True)


@given(st.sampled_from(KINDS), st.sampled_from(KINDS), shapes, seeds)
def test_products_match_einsum(kind, other_kind, shape, seed):
    rng, modes = np.random.default_rng(seed), LETTERS[: len(shape)]
    (X, x), (Y, y) = made(kind, rng, shape), made(other_kind, rng, shape)
    same(X.innerprod(Y), np.vdot(x, y))
    dims = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]
    named, kept = [modes[n] for n in dims], [m for n, m in enumerate(modes) if n not in dims]
    vectors = [rng.standard_normal(shape[n]) for n in dims]
    same(
        X.ttv(vectors, dims), np.einsum(f"{modes},{','.join(named)}->{''.join(kept)}", x, *vectors)
    )
    matrices = [rng.standard_normal((3, size)) for size in shape]
    used = [m if n in dims else np.eye(shape[n]) for n, m in enumerate(matrices)]
    same(X.ttm([matrices[n] for n in dims], dims), tucker_dense(x, used))
    if len(shape) > 1:
        inputs = ",".join(f"r{m}" for m in modes[1:])
        same(
            X.mttkrp([m.T for m in matrices], 0),
            np.einsum(f"{modes},{inputs}->ar", x, *matrices[1:]),
        )
    if kind != "sumtensor":
        same(X.norm(), np.linalg.norm(x))
        same(X.permute(order := rng.permutation(len(shape))), x.transpose(order))
        vector = X.nvecs(0, 1)
        same(np.linalg.norm(vector.T @ unfolding(x, 0)), np.linalg.norm(unfolding(x, 0), 2))
        assert vector.max() == np.abs(vector).max()


OPERATORS = [
    getattr(operator, name) for name in ["add", "sub", "mul", "eq", "ne", "lt", "le", "gt", "ge"]
]


@given(st.sampled_from(KINDS[:2]), st.sampled_from(KINDS[:2]), shapes, seeds)
def test_operators_match_numpy(kind, other_kind, shape, seed):
    rng = np.random.default_rng(seed)
    (X, x), (Y, y) = made(kind, rng, shape), made(other_kind, rng, shape)
    for apply in OPERATORS:
        same(apply(X, Y), apply(x, y))
        for number in 0, np.float64(1), -2:
            same(apply(X, number), apply(x, number))
            same(apply(number, X), apply(number, x))
    for name in "logical_and", "logical_or", "logical_xor":
        same(getattr(X, name)(Y), getattr(np, name)(x, y))
    same((X > 0) + (Y > 0), 1.0 * (x > 0) + (y > 0))
    same(-X, -x)
    same(~X, x == 0)
    same(X.ttt(Y), np.multiply.outer(x, y))
    dims = rng.permutation(len(shape))[:2].tolist()
    same(X.ttt(Y, dims), np.tensordot(x, y, (dims, dims)))
    assert X.isequal(Y) == np.array_equal(x, y)
    assert X.isequal(ttb.sptensor(X))


def test_which_results_stay_sparse():
    S = ttb.sptensor([[0, 0], [1, 1]], [-2, 3], (2, 2))
    X = S.full() + 1
    assert all(type(r) is ttb.sptensor for r in (S * X, S / X, S / 0, S == 0, S > X, S & X, S - S))
    assert all(type(r) is ttb.tensor for r in (S + 0, S - X, 1 / S, S | X, X * S))
    np.testing.assert_equal((S / (S > 0)).double(), [[np.inf, np.nan], [np.nan, 3]])
    assert S.collapse(0, max).tolist() == [-2, 3]
    assert (ttb.tensor([-4.0]) ** 0.5)[0] == pytest.approx(2j)


@st.composite
def blocks(draw, shape):
    """An index, and the lists that it stands for."""
    choices = [
        draw(
            st.one_of(
                st.integers(-n, n - 1),
                st.slices(n).filter(lambda s, n=n: range(n)[s]),
                st.lists(st.integers(0, n - 1), min_size=1, max_size=3),
            )
        )
        for n in shape
    ]
    return tuple(choices), [np.arange(n)[choice] for n, choice in zip(shape, choices, strict=True)]


@given(st.sampled_from(KINDS[:2]), st.sampled_from(KINDS[:2]), shapes, seeds, st.data())
def test_blocks_are_read_and_assigned_as_in_matlab(kind, other_kind, shape, seed, data):
    rng = np.random.default_rng(seed)
    (X, x), (key, lists) = made(kind, rng, shape), data.draw(blocks(shape))
    grid, sizes = np.ix_(*map(np.atleast_1d, lists)), [len(at) for at in lists if at.ndim]
    same(X[key], x[grid].reshape(sizes))
    if all(len(set(at.flat)) == at.size for at in lists):
        Y, y = made(other_kind, rng, tuple(sizes)) if sizes else (7, np.array(7))
        X[key], x[grid] = Y, y.reshape(x[grid].shape)
        same(X, x)
        X[key], x[grid] = 5, 5
        same(X, x)


@pytest.mark.parametrize("kind", [ttb.tensor, ttb.sptensor])
def test_assignment_grows_a_tensor_and_a_bad_one_changes_nothing(kind):
    X = kind()
    X[1, 0] = 2
    X[0, 0:2, 1] = [3, 4]
    expected = [[[0, 3], [0, 4]], [[2, 0], [0, 0]]]
    same(X, expected)
    with pytest.raises(ValueError, match="cannot fill"):
        X[5, :, :] = [1, 2, 3]
    for key in (2, 0, 0), 8, np.array([[0, 0, 2]]), (0, 0), (0.5, 0, 0):
        with pytest.raises(IndexError):
            X[key]
    same(X, expected)
    same(X[X > 2], [3, 4])


def arrays_in(value):
    if isinstance(value, np.ndarray):
        return [value]
    items = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    return [array for item in items for array in arrays_in(item)]


@pytest.mark.parametrize("kind", KINDS[:4])
def test_no_result_shares_memory_or_changes_its_argument(kind):
    X, x = made(kind, np.random.default_rng(0), (3, 2, 1))
    calls = dict.fromkeys(
        ["copy", "full", "double", "squeeze", "find", "vec", "ones", "to_tensorkit"], ()
    )
    calls |= dict.fromkeys(["normalize", "arrange", "fixsigns", "tolist", "tovec"], ())
    calls |= {"permute": ([0, 1, 2],), "reshape": ((3, 2, 1),), "unfold": (0,), "to_tenmat": (0,)}
    calls |= {"to_sptenmat": (0,), "ttv": ([1], 2), "ttm": (np.eye(3), 0), "collapse": ([],)}
    results = [getattr(ttb, name)(X, *more) for name, more in calls.items() if hasattr(X, name)]
    for array in arrays_in([*results, +X, -X, X * 1, type(X)(X)]):
        assert not any(np.shares_memory(array, own) for own in arrays_in(X))
    same(pickle.loads(pickle.dumps(X)), x)


def test_a_sparse_tensor_may_have_more_cells_than_an_integer_counts():
    shape, subs = (10**6,) * 4, np.array([[5, 0, 999_999, 3], [5, 0, 999_999, 3], [1, 2, 3, 4]])
    S = ttb.sptensor(subs, [1, 2, 4], shape)
    assert (S.norm(), S.innerprod(S + S.ones()), S[5, 0, 999_999, 3]) == (5, 32, 3)
    assert S.ttt(S, [0, 1, 2]).norm() ** 2 == pytest.approx(81 + 256)
    assert ttb.cp_als(S, 2, printitn=0, init="nvecs")[2]["fit"] == pytest.approx(1, abs=1e-6)
    for call in S.full, lambda: S == 0, lambda: S.to_sptenmat([]):
        with pytest.raises(ValueError, match=r"memory|too many"):
            call()


def test_subscripts_that_a_script_spoils_never_reach_a_kernel():
    S = ttb.sptenrand((3, 3, 3), nonzeros=5)
    S.subs[0, 1] = 99
    with pytest.raises(ValueError, match="99"):
        S.mttkrp([np.ones((3, 2))] * 3, 0)


def test_large_operations_agree_with_small_ones():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 90, 80, 101))
    X, Y = ttb.tensor(np.asfortranarray(x)), ttb.tensor(y)
    same(X + Y, x + y)
    same(X > 0, x > 0)
    same(X.scale(y[0, :, 0], 1), x * y[0, :, :1])
    same(Y.reshape((80, 90 * 101)), y.reshape((80, -1), order="F"))
    same(X.ttv(y[0, :, 0], 1), np.einsum("ijk,j->ik", x, y[0, :, 0]))
    kept = x * (x > 1)
    same(
        ttb.sptensor(kept).mttkrp([None, y[0, :, :7], y[1, :7].T], 0),
        np.einsum("ijk,jr,rk->ir", kept, y[0, :, :7], y[1, :7]),
    )


@pytest.mark.parametrize("kind", KINDS[:4])
def test_tk_takes_them_and_they_take_tk_types(kind):
    X, x = made(kind, np.random.default_rng(1), (4, 5, 3))
    assert tk.norm(X) == pytest.approx(np.linalg.norm(x))
    assert_close(tk.hosvd(X, 2).to_dense(), tk.hosvd(x, 2).to_dense(), 1e-9)
    same(type(X)(X.to_tensorkit()), x)
    start = made("ktensor", np.random.default_rng(2), x.shape)[0]
    fits = [tk.cp_als(each, 2, init=start, tol=0, max_iter=2).to_dense() for each in (X, x)]
    assert_close(*fits, 1e-9)


def test_fibres_and_their_numbers():
    S, x = made("sptensor", np.random.default_rng(0), (3, 4, 2))
    at = [[2, 1], [0, 0], [2, 1]]
    same(S.fibers(1, at).toarray(), x[[2, 0, 2], :, [1, 0, 1]].T)
    same(S.full().fibers(1, at), x[[2, 0, 2], :, [1, 0, 1]].T)
    same(S.full().unfold(1)[S.subs[:, 1], S.findices()[:, 1]], S.vals[:, 0])
    same(S.to_sptenmat(1).aatx(np.arange(4)), unfolding(x, 1) @ unfolding(x, 1).T @ np.arange(4))
    assert np.linalg.matrix_rank(np.hstack([S[:1, :, :].rrf(1, 3), x[0]])) == 2
    same(S.divide(ttb.tenones(S.shape), 2), x / 2)


def test_symmetric_classes():
    rng = np.random.default_rng(0)
    M = ttb.symktensor([2, -1], rng.standard_normal((3, 2)), 3)
    x = cp_dense(M.weights, [M.u] * 3)
    A = ttb.symtensor(x)
    subs, occurrences, counts, total = A.indices()
    assert (total, counts.sum(), occurrences[1].tolist()) == (10, 27, [2, 1, 0])
    same(A[subs[:, ::-1]], A.val)
    for twin in (
        M.normalize(),
        M.normalize(0),
        M.arrange(),
        M.update(M.tovec()),
        ttb.symktensor(ttb.ktensor(M)),
        M.full(),
        (A * 4 - A) / 3,
    ):
        same(twin, x)
    same(M.ttsv(v := rng.random(3), 0), x @ v @ v)
    assert M.score(M.arrange([1, 0]))[0] == pytest.approx(1)
    A[2, 0, 1] = 9
    assert A.full()[1, 2, 0] == 9 != M.entry([1, 2, 0])
    for order in 2, 4, 6:
        same(ttb.teneye(order, 3).ttsv(v / np.linalg.norm(v), 0), v / np.linalg.norm(v))


@pytest.mark.parametrize(
    "options", [{}, {"unique": False}, {"l1weight": 2, "l2weight": 3, "nolambda": False}]
)
def test_gradients_match_finite_differences(options):
    A = ttb.tenrand((3, 3, 3)).symmetrize()
    M, K = ttb.symktensor(2, A), ttb.ktensor.from_function(np.random.random_sample, A.shape, 2) * 3
    setup, step = M.fg_setup(A, **options), 1e-6 * ttb.tenrand(8).data
    values = [M.update(M.tovec() + sign * step).fg(setup)[0] for sign in (1, -1)]
    assert values[0] - values[1] == pytest.approx(2 * M.fg(setup)[1] @ step, rel=1e-6)
    assert M.f_implicit(A, A.norm() ** 2) == pytest.approx((A - M).norm() ** 2)
    value, slopes = K.fg(A)
    K.U[0][1, 1] += 1e-7
    assert (A - K).norm() ** 2 - value == pytest.approx(1e-7 * slopes[0][1, 1], rel=1e-4)


def test_displays(capsys):
    rng = np.random.default_rng(0)
    objects = [made(kind, rng, (2, 3, 2))[0] for kind in KINDS]
    objects += [objects[0].to_tenmat(0), objects[1].to_sptenmat(0)]
    for x in objects:
        assert repr(x).startswith(f"{type(x).__name__} of size 2 x 3 x 2")
    assert len(repr(ttb.tenrand((99, 99, 99)))) < 10_000
    ttb.ktensor([[[0.1], [0.9]], [[1]]]).datadisp([["low", "high"], ["only"]], maxentries=1)
    printed = capsys.readouterr().out
    assert "high" in printed
    assert "low" not in printed


def test_random_constructors():
    gram = (columns := ttb.matrandcong(6, 3, 0.4)).T @ columns
    same(gram, 0.4 + 0.6 * np.eye(3))
    same((Q := ttb.matrandorth(4)).T @ Q, np.eye(4))
    B = ttb.tenrandblk([[2, 2, 2], [1, 2, 3]], [0.7, 0.2])
    same([B.norm(), B[:2, :2, :2].norm() ** 2, B[2:, 2:, 2:].norm() ** 2], [1, 0.7, 0.2])
    assert (ttb.sptenrand((5, 5, 5), 0.1).nnz, ttb.sptenrand((5, 5, 5), 7).nnz) == (13, 7)


def test_subdims_finds_the_nonzeros_in_a_block():
    X = ttb.sptensor(np.array([[0, 0], [1, 2], [2, 1]]), np.array([[1.0], [2.0], [3.0]]), (3, 3))
    assert X.subs[X.subdims([slice(1, 3), [0, 1]])].tolist() == [[2, 1]]


def test_sumtensor_works_part_by_part():
    rng = np.random.default_rng(0)
    X, x = made("sumtensor", rng, (3, 1, 4))
    factors = [rng.random((size, 2)) for size in X.shape]
    assert_close(X.mttkrp(factors, 2), ttb.tensor(x).mttkrp(factors, 2))
    assert_close(X.mask(ttb.tenones(X.shape)), x.ravel("F"))


def test_tenfun_counts_true_as_one_and_reduces_across_tensors():
    X, Y = ttb.tensor([1, -2, 3]), ttb.tensor([2, 5, -1])
    assert ttb.tenfun(lambda a, b: a + b, X > 0, Y > 0).data.tolist() == [2, 1, 1]
    assert ttb.tenfun(np.subtract, X > 0, Y > 0).data.tolist() == [0, -1, 1]
    assert ttb.tenfun(max, X, Y).data.tolist() == [2, 5, 3]
    assert ttb.tenfun(np.min, X, Y, -X).data.tolist() == [-1, -2, -3]
    assert X.tenfun_binary(np.subtract, 5, first=False).data.tolist() == [4, 7, 2]
    assert X.tenfun_unary(lambda rows: rows.sum(axis=0), Y).data.tolist() == [3, 3, 2]


def test_constructors_in_matlab_spelling():
    assert ttb.sptensor([[0, 1], [0, 1]], [1, 2], (2, 2), np.max).vals.tolist() == [[2]]
    for size in [3, 4, 2], np.array([3, 4, 2]):
        assert ttb.sptensor(size).isequal(ttb.tenzeros(size))
    assert ttb.sptensor([2, 0], [5, 6], 3).double().tolist() == [6, 0, 5]
    assert ttb.sptensor([1, 0], 5, (2, 2))[1, 0] == 5
    assert ttb.tensor(np.ones, (2, 3)).isequal(ttb.tenones((2, 3)))
    assert ttb.sptenrand((2, 3), density=1).nnz == 6
    A = ttb.sptenrand((2, 3, 4), nonzeros=5).to_sptenmat(1)
    assert ttb.sptenmat(A).isequal(A)
    assert ttb.sptenmat.from_array(coo_matrix(np.eye(2)), 0, None, (3, 2, 2)).shape == (3, 4)
    assert ttb.sptenmat().full().shape == ttb.sptenmat().shape == (0, 0)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda X: ttb.tenmat(X.to_tenmat(0), 1), "rdims"),
        (lambda X: ttb.tenmat(X, 0, 1, (3, 2)), "tshape"),
        (lambda X: ttb.sptenmat(X.to_sptensor(), 0, tshape=(3, 2)), "tshape"),
        (lambda X: ttb.sptenmat(X, 0), "takes an sptensor"),
        (lambda X: ttb.ktensor(ttb.ktensor([X.data]), [1, 2, 3]), "weights"),
        (lambda X: ttb.symktensor([1, 2, 3], X.data), "an order"),
        (lambda X: ttb.symktensor([1, 2, 3], X.data, 3).ttsv([1, 2, 3]), "length 3"),
        (lambda X: ttb.tt_sub2ind(X.shape, [[0, 1, 0], [1, 1, 1]]), "a column for each"),
        (lambda X: ttb.tt_sub2ind(X.shape, [[0, 3]]), r"\[0, 3\] is outside"),
    ],
)
def test_arguments_that_cannot_count_are_refused(call, named):
    with pytest.raises((TypeError, ValueError), match=named):
        call(ttb.tenones((2, 3)))


@pytest.mark.parametrize("kind", [ttb.tensor, ttb.sptensor])
def test_colons_in_an_empty_tensor_take_the_size_of_the_value(kind):
    X, page = kind(), np.arange(6.0).reshape(2, 3)
    for k in range(2):
        X[:, k, :] = page + k
    assert_close(X.double(), np.stack([page, page + 1], axis=1))


@pytest.mark.parametrize("nonzeros", [3, 50])
def test_sparse_sums_are_in_dictionary_order_at_any_density(nonzeros):
    subs = ttb.sptenrand((4, 5, 3), nonzeros=nonzeros).collapse(2).subs.tolist()
    assert subs == sorted(subs)


def test_spellings_of_pyttb():
    X, vectors = ttb.tenrand((2, 2, 2)), np.arange(6.0).reshape(3, 2)
    assert X.ttv(vectors) == X.ttv(list(vectors))
    assert X.ttm(np.stack([np.eye(2)] * 3)).isequal(X)
    assert X.to_sptensor().ttm(matrices=np.eye(2), dims=1).isequal(X)
    assert ttb.size(ttb.tenones((2, 3, 4)), [2, 0]) == (4, 2)
    K = ttb.ktensor([np.eye(2)] * 3)
    K.U = [np.eye(2), np.ones((2, 2)), vectors]
    is_symmetric, distances = K.issymmetric(return_diffs=True)
    assert not is_symmetric
    assert distances.tolist() == [[0, 2**0.5, np.inf], [0, 0, np.inf], [0, 0, 0]]


def test_reconstruct_keeps_a_mode_with_no_samples():
    T, x = made("ttensor", np.random.default_rng(0), (3, 4, 2))
    assert_close(T.reconstruct([[2, 0], [], None]).data, x[[2, 0]])


def test_a_norm_in_the_place_of_sort_is_refused():
    with pytest.raises(TypeError, match="normtype"):
        ttb.normalize(ttb.ktensor([np.eye(2)] * 2), None, 1)


def test_double_widens_single_precision():
    X = ttb.tensor(np.eye(2, dtype=np.float32))
    for value in X, X.to_sptensor(), X.to_tenmat(0), ttb.sumtensor([X]):
        assert value.double().dtype == np.float64
    assert X.symmetrize().data.dtype == X.to_tenmat(0).to_tensorkit().dtype == np.float32
