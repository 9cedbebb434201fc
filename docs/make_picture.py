"""Draw the README's picture. Run: python docs/make_picture.py"""

from pathlib import Path

import fastmetrics as fm
from fastmetrics.example import sweep

axes = fm.compare(*sweep(20_000), metric="cohen_kappa", rng=0).plot()
axes.figure.set_size_inches(5.6, 2.7)
axes.figure.savefig(Path(__file__).with_name("leaderboard.png"), dpi=90)
