"""Trains the default encoder on the model-written faults and the thesaurus, and writes its weights into `index`.

    python -m data.fit_encoder

It takes about two minutes. It reads no book, so the other fits can learn from those what its vectors are worth.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from data import books
from index import static, thesaurus
from index.models import SBERT, locate

TRADE, BUCKETS = 160, 49_152
"""The dimensions of the trade's part, and the rows that all n-grams share."""
STEPS, MACHINES, CONCEPTS, TEXTS = 1200, 30, 100, 3
"""A step takes the cases of so many machines and so many concepts, and so many texts of each."""
GRAM_RATE, PROJECTION_RATE = 0.04, 2e-3
DROPOUT, SHARPNESS = 0.35, 11.0

Case = list[str]
"""Texts that belong together. Those of the same machine's other cases are their hard negatives."""


def machines() -> list[list[Case]]:
    """Return each machine's faults, and each piece of its routine work as a case of its own."""
    faults = books.faults()
    told, routine = (faults.filter(regex=columns) for columns in ("^(problem|reworded|step|fix)", "^routine"))
    groups = faults.groupby(["trade", "machine"]).indices.values()
    return [told.iloc[rows].to_numpy().tolist() + routine.iloc[rows[:2]].to_numpy().tolist() for rows in groups]


def concepts() -> list[Case]:
    lines = (line for table in thesaurus.TABLES for line in table.read_text(encoding="utf-8").splitlines()[1:])
    return ["|".join(line.split("\t")[:2]).split("|") for line in lines]


def whitening(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre, and the main axes scaled halfway to equal variance."""
    centre = embeddings.mean(axis=0)
    _, spreads, axes = np.linalg.svd(embeddings - centre, full_matrices=False)
    axes = axes.T / np.sqrt(spreads)
    return centre, axes / ((embeddings - centre) @ axes).std()


def sums(counts: sparse.csr_array, table: Tensor, rng: np.random.Generator) -> Tensor:
    """Return `counts` times the table, with some of a longer text's terms left out."""
    lengths = np.diff(counts.indptr)
    kept = (rng.random(counts.nnz) > DROPOUT) | np.repeat(lengths < 5, lengths)
    rows, starts, weights = (
        torch.from_numpy(each) for each in (counts.indices, counts.indptr[:-1], counts.data * kept)
    )
    return nn.functional.embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)


def contrastive_loss(vectors: Tensor, cases: Tensor) -> Tensor:
    """Return how badly each pair of one case stands out from the texts of all the others."""
    logits, same = SHARPNESS * vectors @ vectors.T, cases[:, None] == cases
    rows, columns = (same & ~torch.eye(len(cases), dtype=torch.bool)).nonzero().T
    return nn.functional.softplus(logits.masked_fill(same, -30).logsumexp(1)[rows] - logits[rows, columns]).mean()


def fit(groups: list[list[Case]], names: list[Case]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centre of SBERT's embeddings, their projection, and the n-grams' vectors."""
    tokens, embeddings, token_weights = static.read_sbert(locate(SBERT))
    texts = sorted({text for group in [*groups, names] for case in group for text in case})
    rows, (weights, words) = {text: row for row, text in enumerate(texts)}, static.weighted_words(texts)
    of_tokens, of_grams = weights @ static.token_counts(tokens, words), weights @ static.gram_counts(words, BUCKETS)
    used = np.unique(of_tokens.indices)
    of_tokens, (centre, axes) = of_tokens[:, used], whitening(embeddings[used])
    whitened = torch.from_numpy((embeddings[used] - centre) @ axes * token_weights[used, None])

    grams, projection = nn.Parameter(torch.zeros(BUCKETS, TRADE)), nn.Parameter(torch.eye(len(axes), TRADE))
    rates = [{"params": [grams], "lr": GRAM_RATE}, {"params": [projection], "lr": PROJECTION_RATE}]
    optimiser, rng = torch.optim.Adam(rates, fused=True), np.random.default_rng(0)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 2 * (1 - step / STEPS)))
    for _ in range(STEPS):
        cases = [case for at in rng.choice(len(groups), MACHINES, replace=False) for case in groups[at]]
        cases += [names[at] for at in rng.choice(len(names), CONCEPTS, replace=False)]
        drawn = [(n, rows[case[at]]) for n, case in enumerate(cases) for at in rng.permutation(len(case))[:TEXTS]]
        numbers, batch = np.array(drawn).T
        vectors = sums(of_tokens[batch], whitened, rng) @ projection + sums(of_grams[batch], grams, rng)
        contrastive_loss(nn.functional.normalize(vectors), torch.from_numpy(numbers)).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return centre, np.c_[axes[:, : static.GENERAL], axes @ projection.detach().numpy()], grams.detach().numpy()


if __name__ == "__main__":
    static.save_weights(*fit(machines(), concepts()))
