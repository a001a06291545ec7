"""How experiments are run. Knows the contract in `trials.contract`, not the mathematics."""
