"""What `hereabouts perturb` does, by multi-freq-ldpy, whose noise comes from NumPy's generator and not the system's."""

import sys

import pandas as pd
from multi_freq_ldpy.pure_frequency_oracles.GRR import GRR_Client

_YEARS_A_BAND = 5
_EPSILONS = {"age": 2.0, "sex": 0.75, "activity": 1.75}  # as in the balanced preset

if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    table["age"] //= _YEARS_A_BAND
    for name, epsilon in _EPSILONS.items():
        codes, values = pd.factorize(table[name])
        table[name] = values[[GRR_Client(code, len(values), epsilon) for code in codes.tolist()]]
    table.to_json(sys.argv[2], orient="records", lines=True)
