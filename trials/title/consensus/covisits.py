"""Which products are viewed near which, and the candidates for a session's next product."""

import numpy as np

from trials.contract import Model
from trials.numerics import ragged
from trials.numerics.compiled import kernel
from trials.title.data.sessions import Sessions

CANDIDATES = 40
_LINKS = 60  # kept per product
_WINDOW = 10
_RECENT = 20
_OWN_CANDIDATES = 6  # the latest views are candidates whatever their links

_NEXT, _LATER, _NEAR = range(3)
# A candidate's features: from the last view; from all views, fading with age or not; and of the product itself.
FEATURES = 12
_NEXT_SHARE, _LATER_SHARE, _COSINE, _NEXT_COUNT, _FADING_SHARE, _FADING_COSINE, _COSINES, _LINK_COUNT = range(8)
RECENCY, _OWN_VIEWS, VIEWS, ENDINGS = range(8, FEATURES)
FADING = slice(_FADING_SHARE, _FADING_COSINE + 1)


@kernel
def _strongest(products: np.ndarray, count: int, strength: np.ndarray, best: np.ndarray) -> int:
    """Fill `best` with the strongest of products[:count], strongest first. Returns how many."""
    filled = 0
    for index in range(count):
        product, at = products[index], filled
        while at > 0 and strength[best[at - 1]] < strength[product]:
            if at < len(best):
                best[at] = best[at - 1]
            at -= 1
        if at < len(best):
            best[at] = product
            filled = min(filled + 1, len(best))
    return filled


@kernel
def _link(
    views: np.ndarray, session: np.ndarray, by_product: np.ndarray, product_start: np.ndarray, capacity: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    products = len(product_start) - 1
    start, target, weight = (
        np.zeros(products + 1, np.int64),
        np.empty(capacity, np.int32),
        np.empty((capacity, 3), np.float32),
    )
    sums, strength = np.zeros((products, 3), np.float32), np.zeros(products, np.float32)
    touched, best = np.empty(products, np.int32), np.empty(_LINKS, np.int32)
    for product in range(products):
        count = 0
        for view in by_product[product_start[product] : product_start[product + 1]]:
            for other in range(max(view - _WINDOW, 0), min(view + _WINDOW + 1, len(views))):
                if session[other] != session[view] or other == view:
                    continue
                linked, distance = views[other], other - view
                if strength[linked] == 0:
                    touched[count] = linked
                    count += 1
                sums[linked, _NEXT] += distance == 1
                sums[linked, _LATER] += max(1 / distance, 0)
                sums[linked, _NEAR] += 1 / np.sqrt(abs(distance))
                strength[linked] = sums[linked, _LATER] + sums[linked, _NEAR]
        kept = _strongest(touched, count, strength, best)
        start[product + 1] = start[product] + kept
        for index in range(kept):
            target[start[product] + index] = best[index]
            for kind in range(3):
                weight[start[product] + index, kind] = sums[best[index], kind]
        for linked in touched[:count]:
            strength[linked] = sums[linked, _NEXT] = sums[linked, _LATER] = sums[linked, _NEAR] = 0
    return start, target[: start[-1]], weight[: start[-1]]


def build_links(sessions: Sessions, next_product: np.ndarray, products: int) -> Model:
    known = next_product >= 0
    views = np.insert(sessions.viewed, sessions.start[1:][known], next_product[known])
    session = ragged.owners(ragged.starts(np.diff(sessions.start) + known))
    counts = np.bincount(views, minlength=products)
    capacity = int(np.minimum(2 * _WINDOW * counts, _LINKS).sum())
    start, target, weight = _link(views, session, ragged.group(views), ragged.starts(counts), capacity)
    popularity = np.column_stack([counts, np.bincount(next_product[known], minlength=products)]).astype(np.float32)
    return {"link_start": start, "link_target": target, "link_weight": weight, "popularity": popularity}


@kernel
def _gather(
    session_start: np.ndarray, viewed: np.ndarray, link_start: np.ndarray, target: np.ndarray, weight: np.ndarray,
    popularity: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    sessions, most = len(session_start) - 1, _RECENT * (_LINKS + 1)
    start, found = np.zeros(sessions + 1, np.int64), np.empty(sessions * CANDIDATES, np.int32)
    features = np.empty((sessions * CANDIDATES, FEATURES), np.float32)
    slot_of, product_in = (np.zeros(len(popularity), np.int32), np.empty(most + 1, np.int32))  # slot 0 is "none"
    sums, strength = np.zeros((most + 1, FEATURES), np.float32), np.zeros(most + 1, np.float32)
    slots, best = np.arange(1, most + 1).astype(np.int32), np.empty(CANDIDATES, np.int32)
    for session in range(sessions):
        count = 0
        for age in range(min(session_start[session + 1] - session_start[session], _RECENT)):
            source = viewed[session_start[session + 1] - 1 - age]
            views, fading = popularity[source, 0] + 3, 1 / (age + 1)
            for link in range(link_start[source] - 1, link_start[source + 1]):
                itself = link < link_start[source]
                product = source if itself else target[link]
                if slot_of[product] == 0:
                    count += 1
                    slot_of[product], product_in[count] = count, product
                slot = slot_of[product]
                own = sums[slot]
                if itself:
                    own[RECENCY] = max(own[RECENCY], fading)
                    own[_OWN_VIEWS] += 1
                    strength[slot] += 1e4 * (age == 0) + 10 * (age < _OWN_CANDIDATES)
                    continue
                cosine = weight[link, _NEAR] / np.sqrt(views * (popularity[product, 0] + 3))
                if age == 0:
                    own[_NEXT_SHARE], own[_LATER_SHARE] = weight[link, _NEXT] / views, weight[link, _LATER] / views
                    own[_COSINE], own[_NEXT_COUNT] = cosine, weight[link, _NEXT]
                own[_FADING_SHARE] += fading * weight[link, _LATER] / views
                own[_FADING_COSINE] += fading * cosine
                own[_COSINES] += cosine
                own[_LINK_COUNT] += 1
                strength[slot] += fading * (cosine + weight[link, _LATER] / views)
        kept = _strongest(slots, count, strength, best)
        start[session + 1] = start[session] + kept
        for index in range(kept):
            slot, row = best[index], start[session] + index
            found[row] = product_in[slot]
            sums[slot, VIEWS], sums[slot, ENDINGS] = popularity[found[row], 0], popularity[found[row], 1]
            for feature in range(FEATURES):
                features[row, feature] = sums[slot, feature]
        for slot in range(1, count + 1):
            slot_of[product_in[slot]] = strength[slot] = 0
            for feature in range(FEATURES):
                sums[slot, feature] = 0
    return start, found[: start[-1]], features[: start[-1]]


def gather_candidates(links: Model, sessions: Sessions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each session's candidates, its last view first: their starts, products and features."""
    tables = (links[name] for name in ("link_start", "link_target", "link_weight", "popularity"))
    return _gather(sessions.start, sessions.viewed, *tables)
