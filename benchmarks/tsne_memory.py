"""The peak memory of a whole process that runs t-SNE on Fashion-MNIST's 70,000 images of 50 components."""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import haogua as hg
from benchmarks.data import fashion

LIMIT_GB = 2


def _images(n_rows: int) -> np.ndarray:
    return np.vstack([fashion().X, fashion().X_test])[:n_rows]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tsne_memory", description=__doc__)
    parser.add_argument("--rows", type=int, default=70_000)
    # Reducing the images takes more memory than mapping them, so it has a process of its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        X = pool.submit(_images, parser.parse_args().rows).result()
    start = time.perf_counter()
    model = hg.TSNE(random_state=0).fit(X)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{len(X):,} rows: {peak:.2f} GB (limit {LIMIT_GB}), {seconds:.1f} s, KL {model.kl_divergence_:.3f}")
    sys.exit(peak > LIMIT_GB)


if __name__ == "__main__":
    main()
