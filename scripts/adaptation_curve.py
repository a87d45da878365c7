"""Print how adapting does with few people: python scripts/adaptation_curve.py FEATURES

For each number of people, the bundled model is adapted to random draws of them, LDA is trained on
the same draws, and both are scored on everybody else. Each recording is one sleep period.
"""

import sys
from collections.abc import Iterator

import numpy as np

from wristsleep import Settings, read_model
from wristsleep.pipeline.adapting import Adapter
from wristsleep.pipeline.held_out import HeldOut, cross_validate
from wristsleep.pipeline.scored_study import ScoredStudy, open_all
from wristsleep.validation.agreement import kappa

DRAWS = {3: 8, 6: 6, 12: 8, 24: 4, 40: 4}


def figures(held: HeldOut) -> tuple[float, float]:
    """Return pooled kappa, and the correlation of the share of wake across people."""
    matrices = held.sample().by_subject
    shares = [matrices.sum(axis)[:, 0] / matrices.sum((1, 2)) for axis in (2, 1)]
    return float(kappa(matrices.sum(0))), np.corrcoef(shares)[0, 1]


def rows(features: str) -> Iterator[str]:
    """Yield the table's rows."""
    study = ScoredStudy(open_all(features, in_bed=True), Settings(), jobs=1)
    subjects, random = sorted(study.people), np.random.default_rng(0)
    adapter = Adapter.of(study, read_model(), subjects)
    bundled = adapter.unadapted(subjects)
    for people, draws in DRAWS.items():
        results = []
        for _ in range(draws):
            rest = set(random.permutation(subjects)[people:].tolist())
            runs = bundled.of(rest), adapter.cross_validate([rest], rest)
            results.append([figures(held) for held in (*runs, cross_validate(study, [rest], rest))])
        cells = (f"{mean:.3f}, {r:.2f}" for mean, r in np.mean(results, axis=0))
        yield f"| {people} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| People | Bundled | Adapted | LDA from nothing |\n|--:|---|---|---|")
    for row in rows(sys.argv[1]):
        print(row, flush=True)
