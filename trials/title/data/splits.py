"""Holding out sessions: at random, or those that end in products which training then never sees."""

import numpy as np
import pandas as pd

from trials.contract import Split
from trials.errors import InputError
from trials.title.data.sessions import Sessions
from trials.title.data.shop import Shop

NEW_ITEMS = "new-items"
MAX_VALIDATION_SESSIONS = 50_000  # the rest of the tenth is trained on
FEWEST_SESSIONS = 20
_MOST_OF_A_LOCALE = 0.25  # that validation takes, to follow the test's mix
_ANOTHER_MIX = 0.05  # the share of sessions that would have to change locale


def repeats(sessions: Sessions) -> np.ndarray:
    """A number per session, which those with the same views share."""
    position = np.arange(len(sessions.viewed)) - np.repeat(sessions.start[:-1], np.diff(sessions.start))
    views = pd.util.hash_array((sessions.viewed.astype(np.int64) << 16) + position)
    return pd.factorize(np.add.reduceat(views, sessions.start[:-1]))[0]


def units_of(shop: Shop, kind: str) -> np.ndarray:
    """A number per session; those that share one stay together, in the split and in training's folds."""
    return shop.reference if kind == NEW_ITEMS else repeats(shop.sessions)


def locale_shares(shop: Shop) -> tuple[np.ndarray, np.ndarray]:
    """Each locale's share of the training file's sessions, and the share that validation should have."""
    own, count = len(shop.sessions) - shop.given_test, len(shop.catalogue.locales)
    training, test = (
        np.bincount(part, minlength=count) / max(len(part), 1) for part in np.split(shop.sessions.locale, [own])
    )
    shared = test * (training > 0)
    differs = shared.any() and np.abs(training - test).sum() / 2 > _ANOTHER_MIX
    return training, shared / shared.sum() if differs else training


def split_sessions(shop: Shop, kind: str, seed: int) -> Split:
    """A tenth for testing, unless test files were given, and up to a tenth for validation."""
    own, random = len(shop.sessions) - shop.given_test, np.random.default_rng([seed, 0])
    if own < FEWEST_SESSIONS:
        raise InputError(f"only {own} training sessions have a next title; at least {FEWEST_SESSIONS} are needed.")
    unit = pd.factorize(units_of(shop, kind)[:own])[0]
    sizes = np.bincount(unit)
    locale = np.empty(len(sizes), np.int32)
    locale[unit] = shop.sessions.locale[:own]
    # Of every ten units of like size, one is tested and one validated, or a few bestsellers would decide a score.
    by_size, tenth = np.lexsort((random.random(len(sizes)), -sizes, locale)), np.empty(len(sizes), np.int8)
    tenth[by_size] = random.random((-(-len(sizes) // 10), 10)).argsort(axis=1).ravel()[: len(sizes)]
    is_test = (tenth == 0) & (shop.given_test == 0)

    training, wanted = locale_shares(shop)
    room = (_MOST_OF_A_LOCALE * own * training[wanted > 0] / wanted[wanted > 0]).min()
    quota, is_valid = wanted * min(own / 10, MAX_VALIDATION_SESSIONS, room), np.zeros(len(sizes), bool)
    queue = np.lexsort((random.random(len(sizes)), tenth))
    for index in np.flatnonzero(quota):
        units = queue[(locale[queue] == index) & ~is_test[queue]]
        is_valid[units[np.cumsum(sizes[units]) - sizes[units] / 2 <= quota[index]]] = True

    order = np.argsort(random.permutation(len(sizes))[unit], kind="stable")  # shuffled, with each unit in one piece
    parts = [
        order[~(is_test | is_valid)[unit[order]]],
        random.permutation(np.flatnonzero(is_valid[unit])),
        np.flatnonzero(is_test[unit]),
    ]
    if kind == NEW_ITEMS:  # a session that viewed nothing else has nothing left to answer from
        views, start = shop.sessions.viewed, shop.sessions.start
        is_answer = shop.catalogue.title[views] == np.repeat(shop.reference, np.diff(start))
        has_views = np.logical_or.reduceat(~(is_answer | _hidden(shop, np.concatenate(parts[1:]))[views]), start[:-1])
        parts = [rows[has_views[rows]] for rows in parts]
    train, valid, test = *parts[:2], np.append(parts[2], np.arange(own, len(shop.sessions)))
    if not (len(train) and len(valid) and len(test)):
        raise InputError(
            f"the sessions are too alike for the {kind} split: with seed {seed}, one of its parts is empty."
        )
    return Split(kind, seed, train, valid, test)


def _hidden(shop: Shop, sessions: np.ndarray) -> np.ndarray:
    return np.isin(shop.catalogue.title, shop.reference[sessions])


def hidden_products(shop: Shop, split: Split) -> np.ndarray | None:
    """Per product, whether a held-out session ends in its title; None if this split hides nothing."""
    if split.kind != NEW_ITEMS or not len(split.test):
        return None
    return _hidden(shop, np.append(split.valid, split.test))


def without_own_answers(shop: Shop, sessions: Sessions) -> Sessions:
    """The shop's sessions without their views of the title that they end in, as no session views a new product."""
    stays = shop.catalogue.title[sessions.viewed] != np.repeat(shop.reference, np.diff(sessions.start))
    return sessions.keeping(stays).filled(shop.fallback)
