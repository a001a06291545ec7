# The fit paper's Table 2 in full: python -m harness.tune --config table2
task: fit
data: [modcloth, renttherunway]
methods: [1-LV-LR, K-LV-LR, K-LF-LR, K-LV-ML, K-LF-ML, K-LF-LR(paper), K-LF-ML(paper)]
split: random
seeds: 3
