"""Everything entry-wise in a step of trace-norm ADMM, in one pass over memory."""

from tensorkit._kernels.jit import Counts, In2, Out1, Out2, Rows1, Sums2
from tensorkit._kernels.pointers import address, least, steps
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.vectors import lanes, load, splat, store, total, where_known, zeros

# Sums move from vectors, which may be of single precision, into `sums` after this many entries.
_RUN = 2048


@SharedKernel
def couple(
    x: Rows1,
    states: Out2,
    offset: int,
    shrunk: In2,
    latent: bool,
    pull: float,
    rescale: float,
    relaxation: float,
    estimate: Out1,
    multiplier: Out1,
    sums: Sums2,
    board: Counts,
) -> None:
    """Update the states V = Z + U of all unfoldings, from entry `offset` on, given their Z.

    U is multiplied by `rescale`. The reflections Z − U are made to agree (or, if `latent`, summed),
    and moved a part `pull` of the way to `x` where that is known. `estimate` and `multiplier` are
    written unless empty. Each task adds its `admm.Sums` to a row of `sums`.
    """
    n, size = shrunk.shape
    data, all_v, all_z = address(x, offset), address(states, offset), address(shrunk, 0)
    v_step, z_step = states.shape[1], steps(shrunk)[0]
    nth, portion = splat(x, 1 / n), splat(x, 1 / n if latent else 1.0)
    task = first_task(board)
    while task >= 0:
        first, stop = share(size, _RUN, task, board)
        for run in range(first, stop, _RUN):
            residuals = known = shared = primal = dual = alignment = moves = zeros(x)
            for i in range(run, least(run + _RUN, stop), lanes(x)):
                count = stop - i
                sum_z = sum_v = zeros(x)
                for mode in range(n):
                    sum_z = sum_z + load(all_z, mode * z_step + i, count)
                    sum_v = sum_v + load(all_v, mode * v_step + i, count)
                mean_z, mean_u = sum_z * nth, (sum_v - sum_z) * splat(x, rescale / n)
                entry = load(data, i, count)
                move = where_known(entry, splat(x, pull) * (entry * portion - mean_z + mean_u))
                for mode in range(n):
                    z = load(all_z, mode * z_step + i, count)
                    u = (load(all_v, mode * v_step + i, count) - z) * splat(x, rescale)
                    residual = move - u if latent else move - mean_u + (mean_z - z)
                    store(z + u + splat(x, relaxation) * residual, all_v, mode * v_step + i, count)
                    residuals = residuals + residual * residual
                    primal, dual = primal + z * z, dual + u * u
                common = move - mean_u
                shared, known = (
                    shared + common * common,
                    known + where_known(entry, common * common),
                )
                alignment, moves = alignment + where_known(entry, move * entry), moves + move * move
                if len(estimate):
                    # Overlapped: the tensor whose differences from the states add up to n · move.
                    value = sum_z if latent else mean_z + splat(x, relaxation - 1) * common
                    store(value, address(estimate, offset), i, count)
                if len(multiplier):
                    store(move, address(multiplier, offset), i, count)
            row = address(sums, task * sums.shape[1])
            row[0] += total(residuals)
            row[1] += n * total(known)
            row[2] += n * total(shared)
            row[3] += total(primal)
            row[4] += total(dual)
            row[5] += total(alignment)
            row[6] += total(moves)
        task = next_task(board)
