# Defaults and search spaces of the fit task. See docs/configuration.md.
task: fit
baseline: item-rate

stages:
  item-rate:
    class: item-rate
    always: true
    space: {smoothing: 10}

  1-LV-LR:
    class: 1-LV
    space_name: ordinal
    trials: 24
    rungs: [3, 9, 27]  # rounds of the three phases
    space:
      customer_l2: {low: 0.1, high: 1000.0, log: true}
      product_l2: {low: 0.003, high: 30.0, log: true}
      start_weight: {low: 0.05, high: 5.0, log: true}
      classifier_l2: {low: 1.0e-6, high: 1.0e-2, log: true}

  K-LV-LR: &ordinal
    class: K-LV
    space_name: ordinal
    trials: 60
    rungs: [3, 9, 27]  # epochs
    space:
      K: {low: 2, high: 15}
      bias_rate: {low: 0.01, high: 3.0, log: true}
      factor_rate: {low: 0.001, high: 3.0, log: true}
      global_rate: {low: 0.001, high: 3.0, log: true}
      l2: {low: 0.01, high: 3.0, log: true}
      customer_l2: {low: 1.0, high: 1000.0, log: true}
      product_l2: {low: 0.3, high: 30.0, log: true}
      start_scale: {low: 0.001, high: 1.0, log: true}
      start_threshold: {low: 0.5, high: 5.0, log: true}
      classifier_l2: {low: 1.0e-4, high: 0.1, log: true}

  K-LF-LR:
    <<: *ordinal
    class: K-LF

  K-LV-ML: &metric
    class: metric-learning
    after: K-LV-LR
    space_name: prototype+lmnn
    trials: 24
    rungs: [2, 10, 50]  # L-BFGS iterations
    space:
      # The prototype space
      n: {low: 100, high: 800, log: true}
      r_small: &r {low: 0.0, high: 0.1}
      r_fit: *r
      r_large: *r
      p_small: &p {low: 0.85, high: 1.0}
      p_fit: *p
      p_large: *p
      q_small: &q {low: 0.0, high: 1.0}
      q_fit: *q
      q_large: *q
      # The LMNN space
      neighbours: {low: 3, high: 60, log: true}
      mu: {low: 0.05, high: 0.95}
      dimensions: {low: 1, high: 12}
      k: {low: 0.03, high: 0.4, log: true}

  K-LF-ML:
    <<: *metric
    after: K-LF-LR

  id-ridge:
    class: id-ridge
    ranked: false
    keep: 1
    space_name: ridge
    trials: 24
    rungs: [3, 9]  # sweeps
    space:
      item_l2: {low: 0.3, high: 30.0, log: true}
      customer_l2: {low: 0.3, high: 30.0, log: true}
      product_l2: {low: 3.0, high: 300.0, log: true}
      item_slope_l2: {low: 3.0, high: 300.0, log: true}
      customer_slope_l2: {low: 1.0, high: 100.0, log: true}
      misfit_factor: {low: 0.5, high: 8.0, log: true}

  boosted:
    class: boosted
    after: id-ridge
    space_name: boosting
    trials: 8
    rungs: [50, 100, 200]  # rounds
    space:
      learning_rate: {low: 0.03, high: 0.15, log: true}
      num_leaves: {low: 8, high: 48, log: true}
      min_data_in_leaf: {low: 50, high: 1000, log: true}
      feature_fraction: {low: 0.2, high: 0.7}
      lambda_l2: {low: 1.0, high: 300.0, log: true}
      network_share: {low: 0.0, high: 0.7}
