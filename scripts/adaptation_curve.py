"""Print how adapting does with few people: python scripts/adaptation_curve.py FEATURES

For each number of people, the bundled model is adapted to random draws of them, LDA is trained on
the same draws, and both are scored on everybody else. Each recording is one sleep period.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from wristsleep import Settings, read_model
from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.epoch_features import Columns
from wristsleep.core.model import Model
from wristsleep.pipeline.adapting import Adapter
from wristsleep.pipeline.scored_study import ScoredStudy, open_all, read_examples
from wristsleep.staging.moments import sufficient_statistics
from wristsleep.staging.stager import stage_epochs
from wristsleep.staging.training import fit_model
from wristsleep.validation.agreement import confusion, kappa

SETTINGS = Settings()
DRAWS = {3: 8, 6: 4, 12: 8, 24: 4, 40: 6}


def figures(matrices: Ints) -> tuple[float, float]:
    """Return pooled kappa, and the correlation of the share of wake across nights."""
    shares = [matrices.sum(axis)[:, 0] / matrices.sum((1, 2)) for axis in (2, 1)]
    return float(kappa(matrices.sum(0))), np.corrcoef(shares)[0, 1]


def rows(features: str) -> Iterator[str]:
    """Yield the table's rows."""
    study = ScoredStudy(open_all(features, in_bed=True), SETTINGS, jobs=1)
    subjects, random = sorted(study.people), np.random.default_rng(0)
    adapter = Adapter.of(study, read_model(), subjects)
    nights = {each: each.entry.sleep_periods(SETTINGS)[1].columns for each in adapter.recordings}

    def scored(model: Model, columns: Columns, known: Sequence[Floats | None] | None) -> Ints:
        stages = stage_epochs(model, columns, [slice(0, len(columns["time"]))], known).stages
        return confusion(columns["reference"], stages, 4)

    bundled = {each: scored(adapter.base, nights[each], each.probabilities) for each in nights}
    for people, draws in DRAWS.items():
        results = []
        for _ in range(draws):
            others = set(random.permutation(subjects)[people:].tolist())
            rest = [each for each in nights if each.entry.subject in others]
            adapted = replace(adapter.base, adaptations=(adapter.fit(without=others),))
            drawn = [entry for entry in study.scored if entry.subject not in others]
            examples = partial(read_examples, drawn, SETTINGS)
            lda = fit_model(
                sufficient_statistics(examples(), SETTINGS.model), examples, SETTINGS, 0
            )
            matrices = (
                [bundled[each] for each in rest],
                [scored(adapted, nights[each], each.probabilities) for each in rest],
                [scored(lda, nights[each], None) for each in rest],
            )
            results.append([figures(np.array(own)) for own in matrices])
        cells = (f"{mean:.3f}, {r:.2f}" for mean, r in np.mean(results, axis=0))
        yield f"| {people} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| People | Bundled | Adapted | LDA from nothing |\n|--:|---|---|---|")
    for row in rows(sys.argv[1]):
        print(row, flush=True)
