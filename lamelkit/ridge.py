"""Ridge regression without an intercept, with α chosen by exact cross-validation.

Minimises ‖y − Xβ‖² + α‖β‖². One reduction of a fold's Gram matrix to tridiagonal form serves
every α and every column of y; it is the first third of an eigendecomposition, and all that is
needed. The Gram matrix is XXᵀ or XᵀX, whichever is smaller.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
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
    product = (rare @ rare.T).toarray()
    product += dense @ dense.T
    return product


def _solve_shifted(matrix: np.ndarray, rhs: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """(matrix + αI)⁻¹ rhs for each α, of shape (size, alphas, outputs). Overwrites ``matrix``."""
    size, outputs = rhs.shape
    if size == 1:
        return rhs[:, None] / (matrix + alphas)[..., None]
    packed, diagonal, off_diagonal, scales, _ = lapack.dsytrd(
        matrix.T, lower=True, lwork=32 * size, overwrite_a=True
    )
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(block: np.ndarray, transpose: str) -> np.ndarray:
        workspace = 64 * block.shape[1] + 8192
        block[1:] = lapack.dormqr("L", transpose, reflectors, scales, block[1:], workspace)[0]
        return block

    # The systems of all α, laid end to end, are one long tridiagonal system.
    links = np.tile(np.append(off_diagonal, 0), len(alphas))[:-1]
    stacked = np.tile(rotate(rhs.copy(), "T"), (len(alphas), 1))
    solved = lapack.dgtsv(links, np.add.outer(alphas, diagonal).ravel(), links, stacked)[3]
    solved = solved.reshape(len(alphas), size, outputs).transpose(1, 0, 2).reshape(size, -1)
    return rotate(solved, "N").reshape(size, len(alphas), outputs)


class _Problem:
    """One X and Y, in whichever of the dual and primal forms is smaller."""

    def __init__(self, X: Any, Y: np.ndarray) -> None:
        if min(X.shape) > MAX_GRAM_SIZE:
            raise ValueError(
                f"{X.shape[0]:,} molecules with {X.shape[1]:,} graphlets: one of the two must be "
                f"at most {MAX_GRAM_SIZE:,}. Lower max_size, or use fewer molecules."
            )
        self.X, self.Y, self.dual = X, Y, X.shape[0] <= X.shape[1]
        self.gram = gram(X if self.dual else X.T)
        self.rhs = Y if self.dual else X.T @ Y

    def held_out_predictions(self, held: np.ndarray, alphas: np.ndarray) -> Iterator[np.ndarray]:
        """Predictions for the rows ``held``, in blocks of shape (rows, alphas, outputs)."""
        if self.dual:
            design = self.gram[held][:, ~held]
            weights = _solve_shifted(self.gram[~held][:, ~held], self.Y[~held], alphas)
        else:
            design = self.X[held]
            rhs = self.rhs - design.T @ self.Y[held]
            weights = _solve_shifted(self.gram - gram(design.T), rhs, alphas)
        # Many outputs on many rows go one α at a time, to bound the memory.
        small = design.shape[0] * weights[0].size < 2**22
        for block in [weights] if small else np.split(weights, len(alphas), axis=1):
            yield (design @ block.reshape(len(block), -1)).reshape(-1, *block.shape[1:])

    def coefficients(self, alpha: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(alpha, return_inverse=True)
        weights = _solve_shifted(self.gram, self.rhs, distinct)[:, which, np.arange(len(alpha))]
        return self.X.T @ weights if self.dual else weights


def ridge_cv(
    X: Any, Y: np.ndarray, folds: np.ndarray, paper: bool = False, alphas: np.ndarray = ALPHAS
) -> RidgeFit:
    """Fit each column of ``Y`` (rows, outputs) on ``X``, dense or sparse, with its own α.

    ``folds`` gives each row's fold. The α with the least pooled squared error wins. With
    ``paper``, the best mean R² over the folds wins, and the first α if some fold has one row and
    so no R². With a single fold nothing can be held out, and α is 1.
    """
    problem, loss = _Problem(X, Y), np.zeros((len(alphas), Y.shape[1]))
    fold_sizes = np.bincount(folds)
    if len(fold_sizes) == 1:
        alpha = np.ones(Y.shape[1])
    elif paper and fold_sizes.min() < 2:
        alpha = np.full(Y.shape[1], alphas[0])
    else:
        for fold in range(len(fold_sizes)):
            truth = Y[folds == fold]
            blocks = problem.held_out_predictions(folds == fold, alphas)
            squared = np.vstack([((block - truth[:, None]) ** 2).sum(axis=0) for block in blocks])
            spread = truth.var(axis=0) * len(truth)
            # As in scikit-learn, a constant fold has R² = 0 whatever α is.
            loss += squared / np.where(spread > 0, spread, np.inf) if paper else squared
        loss /= len(fold_sizes) if paper else len(Y)
        alpha = alphas[loss.argmin(axis=0)]
    return RidgeFit(problem.coefficients(alpha), alpha, loss)


def assign_folds(smiles: np.ndarray, paper: bool = False) -> np.ndarray:
    """Five folds, or one a molecule when there are fewer than five.

    By default a fold follows from the molecules' identities, so row order does not matter and
    repeats stay together. With ``paper``, folds are consecutive runs of rows.
    """
    if paper:
        runs = np.array_split(np.arange(len(smiles)), N_FOLDS)
        return np.repeat(np.arange(N_FOLDS), [len(run) for run in runs])
    return shuffled_rank(smiles) % N_FOLDS


def shuffled_rank(smiles: np.ndarray) -> np.ndarray:
    """Each molecule's place in an order that looks random but depends on identities alone."""
    ordered = sorted(set(smiles), key=lambda name: (crc32(name.encode()), name))
    rank = {name: place for place, name in enumerate(ordered)}
    return np.array([rank[name] for name in smiles], dtype=int)
