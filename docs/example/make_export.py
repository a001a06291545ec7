"""Write a synthetic shop's files into the working folder, for docs/for-shops.md."""

import pandas as pd

from trials.fit.data.synthetic import synthetic_shop

lines = synthetic_shop(20_000, 4_000, 100).drop_duplicates(["user_id", "item_id"]).drop(columns="true_gap")
lines = lines.assign(order_id=lines.index, sku=lines["item_id"].astype(str) + "-" + lines["size"].astype(str))
lines.drop(columns="fit").to_csv("orders.csv", index=False)

reasons = lines["fit"].map({"small": "SIZE_TOO_SMALL", "large": "SIZE_TOO_LARGE"})
lines[["order_id", "sku"]].assign(return_reason=reasons).dropna().to_csv("returns.csv", index=False)

shoppers = {"user_id": [lines["user_id"].iloc[0], "new", "new"], "item_id": [1, 1, 1], "weight_kg": [None, 60, None]}
pd.DataFrame(shoppers).to_csv("shoppers.csv", index=False)
