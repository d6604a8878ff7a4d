"""Fits the classifier and the linker's priors that ship, and writes them into the source tree.

    python -m data.fit

It takes about four minutes on two cores. The priors are fitted with SBERT, since they must serve any encoder. With the
default one they link no better.
"""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from data import books
from index.encoders import Encoder, load_encoder
from index.models import SBERT
from recommender import options
from recommender.enrich import classifier
from recommender.enrich.classifier import KINDS, Classifier
from recommender.kinds import ROLES
from recommender.linking.labels import read_labels
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs import read_log
from rerank.linkage import delays
from rerank.linkage.decoding import STATES, Decoder
from rerank.linkage.features import Featurizer
from rerank.linkage.fitting import LATE_HOURS, Observations, maximise
from rerank.linkage.linker import Linker, TenantFit
from rerank.linkage.priors import PRIORS_FILE, USUAL_ASSOCIATION, LinkPriors
from rerank.linkage.text import PAIR_FEATURES, SOLUTION_FEATURES
from rerank.records import ROUTINE, Pairs

FOLDS, STEPS = 3, 25
LEAST_HAZARD, EVENNESS = 0.002, 0.1
"""What the books never show must stay possible, or no log could learn it."""
SET_WEIGHTS = {"association": USUAL_ASSOCIATION, "close match": 0.25, "very close match": -0.1, "shared tag": 0.2}
"""No book is long enough for an association, and their few close matches are mostly faults that came back."""
LATE_FACTOR = 1.4
"""The books end after months, and so miss some of their late fixes."""


def fit_classifier(some: list[pd.DataFrame]) -> Classifier:
    examples = pd.concat([*some, books.entries()])
    return Classifier.fit(examples["text"].tolist(), examples["kind"].replace(books.KINDS).map(KINDS.index).to_numpy())


def unseen_roles(some: list[pd.DataFrame]) -> list[np.ndarray]:
    """Return each book's roles by a classifier that has not read it, so that the priors allow for its mistakes."""
    models = [fit_classifier([book for at, book in enumerate(some) if at % FOLDS != fold]) for fold in range(FOLDS)]
    return [models[at % FOLDS].roles(book["text"]) for at, book in enumerate(some)]


def observe(book: pd.DataFrame, roles: np.ndarray, encoder: Encoder) -> tuple[Observations, Pairs, np.ndarray]:
    """Return what the linker sees of a book, its true links, and its solutions' true roles."""
    log, window = read_log(book[books.VISIBLE], quiet=True), options.window_hours(options.WINDOW)
    (part,) = [with_vectors(part, encoder) for part in make_slices(log.records, read_labels(log))]
    part = replace(part, solutions=replace(part.solutions, roles=roles[part.solutions.rows]))
    solutions, chains = book.iloc[part.solutions.rows], book["chain_id"].iloc[part.problems.rows].to_numpy()
    firsts = {chain: at for at, chain in reversed(list(enumerate(chains))) if chain}
    problems = solutions["chain_id"].map(firsts).fillna(-1).to_numpy(int)
    links = Pairs(np.flatnonzero(problems >= 0), problems[problems >= 0])
    links = links[part.windows(window).holds(links.solutions, links.problems)]

    fit = TenantFit(
        *Linker(window, Featurizer.fit([part.solutions, part.problems]), None, {}).comparer(part, part.open)
    )
    fit.comparer.sources["truth"] = links
    fit.accept(fit.model.priors, links, np.ones(len(links)))
    true_roles = pd.Index(ROLES).get_indexer(solutions["kind"].replace(books.KINDS))
    return fit.observe(None), links, np.eye(len(ROLES))[true_roles]


def fit_book(seen: Observations, links: Pairs, roles: np.ndarray, last: LinkPriors, priors: LinkPriors) -> LinkPriors:
    """Return one step of the linker's own fit, with the truth in the place of its beliefs."""
    true, is_decoy = seen.compared.pairs.among(links), seen.compared.decoy
    chosen, told = seen.compared[true], replace(seen.part, solutions=replace(seen.part.solutions, roles=roles))
    decoder = Decoder(chosen.pairs, np.ones(len(links), bool), np.zeros(len(links)), len(told.problems))
    decoding = decoder.decode(last.potentials(told, chosen.pairs, last.weigh(chosen, np.zeros(len(roles)))), steps=2)
    return maximise(
        seen, chosen, decoding, seen.compared[is_decoy], 1.0 - true[is_decoy], last, priors, tuple(SET_WEIGHTS)
    )


def fit_priors(observed: list[tuple[Observations, Pairs, np.ndarray]]) -> LinkPriors:
    """Return the mean of the books' own parameters, each of which is drawn towards that mean (empirical Bayes)."""
    nearby, works = np.array([1.0, 0]), np.full(ROUTINE, 1 / ROUTINE)
    priors = LinkPriors(
        np.full((len(STATES), delays.BINS), 0.005),
        np.tile(works, (len(STATES), 1)),
        works,
        np.full(6, 1 / 6),
        np.full(3, 1 / 3),
        np.array([SET_WEIGHTS.get(name, 0) for name in PAIR_FEATURES], float),
        nearby,
        np.zeros(len(SOLUTION_FEATURES)),
    )
    own = [priors] * len(observed)
    for _ in range(STEPS):
        own = [fit_book(*book, last, priors) for book, last in zip(observed, own, strict=True)]
        priors = LinkPriors.mean(own)
    late = np.where(delays.EDGES_HOURS[:-1] > LATE_HOURS, LATE_FACTOR, 1)
    transitions = (1 - EVENNESS) * priors.transitions + EVENNESS * priors.wording
    return replace(priors, hazards=late * priors.hazards + LEAST_HAZARD, transitions=transitions, nearby=nearby)


def write_priors(priors: LinkPriors) -> None:
    content = {name: values.round(4).tolist() for name, values in vars(priors).items()}
    for name, features in (("pair_weights", PAIR_FEATURES), ("solution_weights", SOLUTION_FEATURES)):
        content[name] = dict(zip(features, content[name], strict=True))
    lines = ",\n".join(f' "{name}": {json.dumps(values)}' for name, values in content.items())
    PRIORS_FILE.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def main() -> None:
    some, encoder = books.training_books(), load_encoder(SBERT)
    fit_classifier(some).save(classifier.WEIGHTS_FILE)
    write_priors(fit_priors([observe(*each, encoder) for each in zip(some, unseen_roles(some), strict=True)]))


if __name__ == "__main__":
    main()
