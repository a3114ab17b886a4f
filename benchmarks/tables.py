"""The tables that benchmarks run on. Real ones come from the folder in DFEATSEL_DATA."""

import os
from pathlib import Path

import pandas as pd
from sklearn.preprocessing import scale

MADELON_RELEVANT = [
    f"V{number}"
    for number in (
        *(29, 49, 65, 106, 129, 154, 242, 282, 319, 337),
        *(339, 379, 434, 443, 452, 454, 456, 473, 476, 494),
    )
]


class MissingTable(Exception):
    pass


def real(name):
    path = Path(os.environ.get("DFEATSEL_DATA", "")) / name
    if not path.exists():
        raise MissingTable(f"needs {name} in DFEATSEL_DATA")
    return pd.read_csv(path)


def caravan():
    frame = real("caravan.csv").drop(columns="ORIGIN")
    y = frame.pop("CARAVAN")
    return pd.DataFrame(scale(frame.astype(float)), columns=frame.columns), y


def ames():
    X = real("ames.csv").drop(columns="Id")
    return X, X.pop("SaleCondition") == "Normal"


def king_county():
    frame = real("kc_house.csv")
    X = frame.drop(columns=["id", "date", "zipcode"]).assign(year=frame["date"].str[:4].astype(int))
    return X, X.pop("price")


def madelon():
    X = real("madelon.csv.gz")[:2000]
    return X, X.pop("y")
