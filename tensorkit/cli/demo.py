"""The four core solvers on real data that ships inside TensorLy."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tensorkit.ops import norm
from tensorkit.solvers.cp_als import cp_als
from tensorkit.solvers.hooi import hooi
from tensorkit.solvers.hosvd import hosvd
from tensorkit.solvers.trace_norm import trace_norm_completion


def run_demo() -> None:
    from tensorly import datasets

    print("The first run compiles kernels for this processor; later runs reuse them.")
    serology = datasets.load_covid19_serology()
    scene = np.asarray(datasets.load_indian_pines().tensor)

    with _section("cp_als: COVID-19 serology, 438 samples x 6 antigens x 11 receptors"):
        cp = cp_als(serology.tensor, 2, rng=0)
        print(f"  2 components explain {1 - cp.relative_error**2:.1%} of the sum of squares")
        _, antigens, receptors = serology.ticks
        for r, weight in enumerate(cp.model.weights):
            antigen, receptor = (np.abs(f[:, r]).argmax() for f in cp.model.factors[1:])
            print(
                f"  weight {weight:.0f}: strongest in {antigens[antigen]} and {receptors[receptor]}"
            )

    with _section("hosvd: Indian Pines, 145 x 145 pixels x 200 bands, to within 5 %"):
        compressed = hosvd(scene, max_error=0.05)
        core, factors = compressed.model
        saving = scene.size / (core.size + sum(factor.size for factor in factors))
        print(f"  ranks {core.shape}, error {compressed.relative_error:.3%}, {saving:.0f}x smaller")

    with _section("hooi: the same scene at the same ranks"):
        refined = hooi(scene, core.shape, init=compressed.model)
        print(f"  error {refined.relative_error:.3%} after {refined.n_iter} sweeps")

    with _section("trace_norm_completion: a corner of the scene with 70 % of its values hidden"):
        corner = scene[:64, :64].astype(float)
        hidden = np.random.default_rng(0).random(corner.shape) < 0.7
        holey = np.where(hidden, np.nan, corner)
        completed = trace_norm_completion(holey)
        guesses = {"completion": completed.to_dense(), "band means": np.nanmean(holey, axis=(0, 1))}
        for name, guess in guesses.items():
            error = norm((guess - corner)[hidden]) / norm(corner[hidden])
            print(f"  error on the hidden values, by {name}: {error:.1%}")
        print(
            f"  duality gap {completed.info['duality_gap']:.0e} after {completed.n_iter} iterations"
        )


@contextmanager
def _section(title: str) -> Iterator[None]:
    print(f"\n{title}", flush=True)
    start = time.perf_counter()
    yield
    print(f"  ({time.perf_counter() - start:.2f} s)")
