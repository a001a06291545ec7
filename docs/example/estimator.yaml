task: fit
methods: [trees]
stages:
  trees:
    class: sklearn.ensemble.HistGradientBoostingClassifier
    after: id-ridge  # gives it boosted's out-of-fold features; leave this out for the plain inputs
    trials: 4
    space:
      learning_rate: {low: 0.02, high: 0.2, log: true}
      max_leaf_nodes: {low: 4, high: 32}
