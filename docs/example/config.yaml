task: fit
methods: [size-rate]
stages:
  size-rate:
    class: size_rate.SizeRate
    trials: 12
    space:
      weight: {low: 1.0, high: 300.0, log: true}
