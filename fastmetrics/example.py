"""Score a sweep on imbalanced data, where accuracy misleads. Run: python -m fastmetrics.example"""

import numpy as np

import fastmetrics as fm


def sweep(rows: int = 200_000) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Generate a screening test set with 2% positives, and eight models' predictions."""
    rng = np.random.default_rng(0)
    truth = rng.random(rows) < 0.02
    difficulty = rng.normal(size=rows)
    models = {"never": np.zeros(rows, bool)}
    for name, skill, cut in [
        ("tiny", 1.2, 1.8),
        ("small", 1.8, 2.0),
        ("medium", 2.2, 2.2),
        ("large", 2.4, 2.25),
        ("large, seed 2", 2.4, 2.25),
        ("large, eager", 2.4, 1.2),
        ("large, timid", 2.4, 3.4),
    ]:
        models[name] = skill * truth + 0.8 * difficulty + 0.6 * rng.normal(size=rows) > cut
    return truth, models


def main() -> None:
    truth, models = sweep()
    print(f"{len(models)} models on {truth.size:,} rows, {truth.mean():.0%} of them positive.")
    print("'never' finds no positive at all, yet its accuracy beats most of the others.\n")
    print(fm.report(truth, models), end="\n\n")
    print(fm.compare(truth, models, metric="cohen_kappa", rng=0))


if __name__ == "__main__":
    main()
