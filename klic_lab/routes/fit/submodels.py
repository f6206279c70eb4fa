"""The maximised log-likelihoods of a regression on many sets of its columns."""

from dataclasses import replace

import numpy as np

from klic_lab.contract.leverage import MOST_UNSEEN
from klic_lab.families.catalogue import LogNormal, Normal
from klic_lab.limits import batches
from klic_lab.progress import Progress
from klic_lab.solver.design import Design
from klic_lab.solver.guesses import working_response
from klic_lab.solver.maximise import estimate

from .result import Fit


def is_least_squares(fit: Fit) -> bool:
    model, predictor = fit.model, fit.family.traits.predictor
    usual = predictor and str(model.driven) == predictor.on and model.link == "identity"
    return fit.family in (Normal, LogNormal) and bool(usual) and not model.censored


def by_least_squares(fit: Fit, masks: np.ndarray) -> np.ndarray:
    """For masks as candidates by columns. A Gaussian ℓ is −(n/2) log RSS plus a constant."""
    seen = fit.observations
    assert seen.X is not None
    response = working_response(fit.model, fit.estimates.rows)[0]
    table = np.column_stack([seen.X, response]) * np.sqrt(seen.shares)[:, None]
    triangle = np.asarray(np.linalg.qr(table / np.abs(table).max(0), mode="r"))
    rss = np.concatenate(
        [_residual_squares(triangle, masks[a:b]) for a, b in batches(len(masks), 16)]
    )
    return fit.loglik - fit.n / 2 * np.log(rss / triangle[-1, -1] ** 2)


def _residual_squares(triangle: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """From R of the design and the response, once for all neighbouring candidates that begin alike.

    Each such node has the triangle of the columns that it has still to decide on. A candidate
    leaves its node when it has one column to come, which need be taken out of the response alone.
    """
    rss, last = np.empty(len(masks)), masks.shape[1] - 1 - masks[:, ::-1].argmax(1)
    waiting, node, to_come = np.arange(len(masks)), np.zeros(len(masks), int), masks.sum(1)
    left = triangle[..., None]
    for column, has_it in enumerate(masks.T.copy()):
        done, rest = np.flatnonzero(to_come == 1), np.flatnonzero(to_come > 1)
        y, x = left[:, -1].take(node[done], 1), left[:, last[waiting[done]] - column, node[done]]
        rss[waiting[done]] = np.square(y - (x * y).sum(0) / (x * x).sum(0) * x).sum(0)
        if not rest.size:
            break
        waiting, node = waiting[rest], node[rest]
        chosen = has_it[waiting]
        differs = np.diff(2 * node + chosen, prepend=-1) != 0
        left = _decided(left.take(node[differs], 2), chosen[differs])
        node, to_come = np.cumsum(differs) - 1, to_come[rest] - chosen
    return rss


def _decided(triangles: np.ndarray, enters: np.ndarray) -> np.ndarray:
    """Without the first column. If it enters it takes the top row; if not, that is rotated in."""
    top, rest = triangles[0, 1:] * ~enters, triangles[1:, 1:]
    for j, row in enumerate(() if enters.all() else rest):
        length = np.sqrt(row[j] ** 2 + top[j] ** 2)
        cos, sin = row[j] / length, top[j] / length
        row[j:], top[j:] = cos * row[j:] + sin * top[j:], cos * top[j:] - sin * row[j:]
    return rest


def _factors(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Q and R of the design, in which a row of weight 0 has no say."""
    X, used = fit.observations.X, fit.observations.frequencies > 0
    assert X is not None
    X = np.where(used[:, None], X, X[used.argmax()])
    return np.linalg.qr(X / np.abs(X).max(0))


def by_solver(fit: Fit, masks: np.ndarray, penalties: bool) -> tuple[np.ndarray, np.ndarray]:
    """ℓ, nan where there is no estimate, and if asked tr(I⁻¹J) for independent rows."""
    rows, widths, (basis, triangle) = fit.estimates.rows, masks.sum(1), _factors(fit)
    (loglik, penalty), size = np.full((2, len(masks)), np.nan), fit.refitter(1).size
    with Progress("Searching", len(masks)) as progress:
        for p in np.unique(widths):
            alike = np.flatnonzero(widths == p)
            for first, stop in progress.batches(batches(len(alike), p * rows.n + size)):
                some = alike[first:stop]
                # Only the span of a candidate's columns matters, so each gets an orthonormal basis.
                chosen = triangle.T[np.nonzero(masks[some])[1].reshape(-1, p)]
                columns = np.linalg.qr(chosen.mT)[0].mT @ basis.T * np.sqrt(rows.n)
                design = Design(columns, None, np.tile(np.eye(p), (len(some), 1, 1)))
                found = estimate(fit.model, replace(rows, design=design))
                loglik[some] = np.where(found.found, found.loglik, np.nan)
                if penalties:
                    penalty[some] = found.information.penalty
    return loglik, penalty


def unseen_of(fit: Fit, masks: np.ndarray) -> np.ndarray:
    """Each candidate's `Fit.unseen`; taken as 0 if even the largest model has a TIC."""
    if fit.unseen <= MOST_UNSEEN:
        return np.zeros(len(masks))
    basis, triangle = _factors(fit)
    spans = (basis @ np.linalg.qr(triangle[:, mask]).Q for mask in masks)
    return np.array([fit._unseen_in(span.T) for span in spans])
