# Needs: pip install torch
task: fit
methods: [sfnet]
stages:
  sfnet:
    class: sfnet.SFNet
    trials: 4
    rungs: [2, 4, 6]  # epochs
    space:
      embedding: 8
      width: 16
      rate: {low: 0.001, high: 0.01, log: true}
      l2: {low: 1.0e-5, high: 1.0e-3, log: true}
      hide: {low: 0.3, high: 0.8}
