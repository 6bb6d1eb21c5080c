"""On a CUDA device, beside TensorLy's PyTorch back end. Prints a table.

Both start from the same tensor on the device and the same factors, and run the same sweeps.
"""

import sys
import time
import warnings

import numpy as np
import tensorly as tl
import torch
from tensorly.decomposition import parafac, tucker

import tensorkit as tk
from benchmarks.cases import times

SWEEPS, DEVICE = 20, "cuda"
CASES = [
    ((210, 190, 203), 10, torch.float64),
    ((610, 580, 555), 16, torch.float64),
    ((1010, 950, 990), 32, torch.float32),
    ((150, 140, 131, 120), 12, torch.float32),
]


def timed(call):
    seconds = []
    for _ in range(3):
        torch.cuda.synchronize()
        began, result = time.perf_counter(), call()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
        if sum(seconds) > 10 and len(seconds) > 1:
            break
    return min(seconds), result


def jobs(x, rank):
    """For each job: our call, the peer's, and what makes the peer's model dense."""
    rng, ranks = np.random.default_rng(0), [rank] * x.ndim
    start = [np.linalg.qr(rng.random((size, rank)))[0] for size in x.shape]
    theirs = [torch.asarray(factor).to(x) for factor in start]
    ones, core, fixed = x.new_ones(rank), x.new_ones(ranks), {"tol": 0, "max_iter": SWEEPS}
    yield (
        "CP-ALS",
        lambda: tk.cp_als(x, rank, init=tk.CPModel(None, start), accelerate=False, **fixed),
        lambda: parafac(x, rank, SWEEPS, init=(ones, list(theirs)), tol=0),
        tl.cp_to_tensor,
    )
    yield (
        "HOOI",
        lambda: tk.hooi(x, rank, init=tk.TuckerModel(np.ones(ranks), start), **fixed),
        lambda: tucker(x, ranks, n_iter_max=SWEEPS, init=(core, list(theirs)), tol=0),
        tl.tucker_to_tensor,
    )
    yield (
        "HOSVD",
        lambda: tk.hosvd(x, rank),
        lambda: tucker(x, ranks, n_iter_max=0, svd="randomized_svd"),
        tl.tucker_to_tensor,
    )


def planted(shape, rank, dtype):
    factors = [torch.randn(size, rank, dtype=dtype, device=DEVICE) for size in shape]
    x = tl.cp_to_tensor((None, factors))
    return x / x.std() + 0.1 * torch.randn_like(x)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tl.set_backend("pytorch")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, tensorly {tl.__version__}\n")
    print("| Job | Input | tensorkit | TensorLy | Ratio | Error: ours, TensorLy's |")
    print("|---|---|--:|--:|--:|---|")
    for shape, rank, dtype in CASES:
        x = planted(shape, rank, dtype)
        for job, ours, peer, to_dense in jobs(x, rank):
            if job in (sys.argv[1:] or [job]):
                (own, result), (other, model) = timed(ours), timed(peer)
                error = float((x - to_dense(model)).norm() / x.norm())
                print(
                    f"| {job} | {times(shape)}, rank {rank}, {str(dtype).removeprefix('torch.')} "
                    f"| {1e3 * own:.0f} ms | {1e3 * other:.0f} ms | {other / own:.1f}×"
                    f"{' **missed**' * (other < 2 * own)} "
                    f"| {result.relative_error:.5f}, {error:.5f} |",
                    flush=True,
                )
