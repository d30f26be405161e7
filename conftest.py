import gc
import os

# Numba reads this on import. Subprocesses inherit it, so that all tests share one set of compiled kernels.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
# An idle BLAS thread spins for a tenth of a second in each process that imports NumPy or SciPy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# pyproject.toml makes a deprecation warning fail a test in this process; this does the same in its subprocesses.
os.environ["PYTHONWARNINGS"] = r"error::DeprecationWarning:/(deaplab|gp_base|\w+_deap)\b.*/"
# Imports, Numba's compiler and Matplotlib allocate many long-lived objects, which each garbage collection traverses.
gc.set_threshold(50_000)


def pytest_collection_finish():
    """Exclude the imported modules and the collected tests from garbage collection."""
    gc.freeze()
