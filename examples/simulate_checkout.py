"""Write checkout.csv: the log of a simulated test of a one-page checkout. No person is in it.

Each row is a session. In truth the new page makes a session 25% likelier to end in a purchase, and
changes neither the size of a basket, nor the clicks, nor the time that a page takes to load.
"""

from pathlib import Path

import numpy as np
import polars as pl

USERS, DAYS = 4000, 14
rng = np.random.default_rng(6)

is_treated, is_mobile = rng.random(USERS) < 0.5, rng.random(USERS) < 0.6
keenness, wealth = rng.beta(0.8, 4.5, USERS), rng.lognormal(3.4, 0.5, USERS)
joined = rng.integers(0, DAYS, USERS)
spent_before = rng.binomial(12, keenness) * wealth

user = np.repeat(np.arange(USERS), 1 + rng.poisson(1.0, USERS))
size = len(user)
buys = rng.random(size) < keenness[user] * np.where(is_treated[user], 1.25, 1.0)
day = np.datetime64("2026-03-02") + rng.integers(joined[user], DAYS)

# As in a real log, a few sessions are served the other variant, and a few record none.
variant = np.where(is_treated[user] ^ (rng.random(size) < 0.001), "one_page", "control")
log = pl.DataFrame(
    {
        "day": day,
        "user_id": 1000 + user,
        "variant": pl.Series(variant).scatter(rng.choice(size, 9, replace=False), None),
        "device": np.where(is_mobile[user], "mobile", "desktop"),
        "spent_before": spent_before[user].round().astype(int),
        "clicks": rng.poisson(3 + 10 * keenness[user]),
        "load_ms": (rng.lognormal(5.5, 0.2, size) * (1 + 0.2 * is_mobile[user])).astype(int),
        "revenue": (buys * wealth[user] * rng.lognormal(0, 0.3, size)).round(2),
    }
)
log.sort("day", maintain_order=True).write_csv(Path(__file__).with_name("checkout.csv"))
