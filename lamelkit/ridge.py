"""Ridge regression without an intercept, with α chosen by exact cross-validation.

Minimises ‖y − Xβ‖² + α‖β‖². One reduction of a fold's Gram matrix to tridiagonal form serves
every α and every column of y; it is the first third of an eigendecomposition, and all that is
needed. The Gram matrix is XXᵀ or XᵀX, whichever is smaller.
"""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import lapack

ALPHAS = np.logspace(-6, 6, 26)
N_FOLDS = 5
MAX_GRAM_SIZE = 20_000


class RidgeFit(NamedTuple):
    """Coefficients (features, outputs), α (outputs,) and the loss of each α (alphas, outputs)."""

    coef: np.ndarray
    alpha: np.ndarray
    loss: np.ndarray


def gram(X: Any) -> np.ndarray:
    """XXᵀ, dense. A few graphlets are in most molecules: BLAS takes those columns."""
    if not sparse.issparse(X):
        return X @ X.T
    X = X.tocsc()
    common = np.diff(X.indptr) > X.shape[0] / 16
    dense, rare = X[:, common].toarray(), X[:, ~common]
    return (rare @ rare.T).toarray() + dense @ dense.T


def _solve_shifted(matrix: np.ndarray, rhs: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """(matrix + αI)⁻¹ rhs for each α, of shape (size, alphas, outputs). Overwrites ``matrix``."""
    size, outputs = rhs.shape
    if size == 1:
        return rhs[:, None] / (matrix + alphas)[..., None]
    packed, diagonal, off_diagonal, scales, _ = lapack.dsytrd(matrix.T, lower=True, lwork=32 * size, overwrite_a=True)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(block: np.ndarray, transpose: str) -> np.ndarray:
        block[1:] = lapack.dormqr("L", transpose, reflectors, scales, block[1:], 64 * block.shape[1] + 8192)[0]
        return block

    # The systems of all α, laid end to end, are one long tridiagonal system.
    links = np.tile(np.append(off_diagonal, 0), len(alphas))[:-1]
    stacked = np.tile(rotate(rhs.copy(), "T"), (len(alphas), 1))
    solved = lapack.dgtsv(links, np.add.outer(alphas, diagonal).ravel(), links, stacked)[3]
    solved = solved.reshape(len(alphas), size, outputs).transpose(1, 0, 2).reshape(size, -1)
    return rotate(solved, "N").reshape(size, len(alphas), outputs)


def ridge_cv(X: Any, Y: np.ndarray, folds: np.ndarray, paper: bool = False) -> RidgeFit:
    """Fit each column of ``Y`` on ``X``, dense or sparse, with its own α. ``folds`` gives each row's fold.

    The α with the least pooled squared error wins. With ``paper``, the best mean R² over the folds wins, or the
    first α if some fold has one row and so no R². With a single fold nothing can be held out, and α is 1.
    """
    if min(X.shape) > MAX_GRAM_SIZE:
        raise ValueError(f"Molecules and graphlets, {X.shape}, are both past {MAX_GRAM_SIZE:,}. Lower max_size.")
    dual, sizes = X.shape[0] <= X.shape[1], np.bincount(folds)
    matrix, rhs = (gram(X), Y) if dual else (gram(X.T), X.T @ Y)
    loss = np.zeros((len(ALPHAS), Y.shape[1]))
    for fold in range(len(sizes) if len(sizes) > 1 and not (paper and sizes.min() < 2) else 0):
        held = folds == fold
        design, truth = matrix[held][:, ~held] if dual else X[held], Y[held]
        if dual:
            weights = _solve_shifted(matrix[~held][:, ~held], Y[~held], ALPHAS)
        else:
            weights = _solve_shifted(matrix - gram(design.T), rhs - design.T @ truth, ALPHAS)
        squared = np.array([((design @ weights[:, a] - truth) ** 2).sum(axis=0) for a in range(len(ALPHAS))])
        # As in scikit-learn, a constant fold has the same R² whatever α is.
        spread = np.where(truth.var(axis=0) > 0, truth.var(axis=0), np.inf) * len(truth) * len(sizes)
        loss += squared / (spread if paper else len(Y))
    alpha = ALPHAS[loss.argmin(axis=0)] if len(sizes) > 1 else np.ones(Y.shape[1])
    distinct, which = np.unique(alpha, return_inverse=True)
    weights = _solve_shifted(matrix, rhs, distinct)[:, which, np.arange(len(alpha))]
    return RidgeFit(X.T @ weights if dual else weights, alpha, loss)


def assign_folds(smiles: np.ndarray, paper: bool = False) -> np.ndarray:
    """Up to five folds: from the molecules' identities or, with ``paper``, as consecutive runs of rows."""
    return np.sort(np.arange(len(smiles)) % N_FOLDS) if paper else shuffled_rank(smiles) % N_FOLDS


def shuffled_rank(smiles: np.ndarray) -> np.ndarray:
    """Each molecule's place in an order that looks random but depends on identities alone."""
    ordered = sorted(set(smiles), key=lambda name: (crc32(name.encode()), name))
    return pd.Index(ordered).get_indexer(smiles)
