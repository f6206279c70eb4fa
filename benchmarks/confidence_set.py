"""The model confidence set against arch's MCS, both resampling single rows 2,000 times."""

import numpy as np
from arch.bootstrap import MCS

import klic_lab as kl
from benchmarks.timing import ratio


def compare(rows: int, models: int, method: str, target: float | None = None) -> None:
    losses = np.random.default_rng(0).normal(np.linspace(0, 0.2, models), size=(rows, models))
    peer_method = "r" if method == "range" else "max"
    ratio(
        f"confidence set, {rows:,} by {models} losses, {method} (arch)",
        lambda: kl.confidence_set(losses, reps=2000, seed=1, method=method),
        lambda: MCS(losses, 0.1, reps=2000, block_size=1, method=peer_method, seed=1).compute(),
        target=target,
        rounds=3,
    )


if __name__ == "__main__":
    compare(1000, 30, "range", target=3)
    compare(1000, 30, "max")
    compare(60, 5, "range")
    compare(20_000, 10, "range", target=3)
