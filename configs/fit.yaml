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
    rungs: [2, 6]  # rounds of the phases
    space:
      customer_l2: {low: 1.0, high: 1000.0, log: true}
      item_l2: {low: 0.3, high: 30.0, log: true}
      product_l2: {low: 1.0, high: 1000.0, log: true}
      misfit_weight: {low: 1.0, high: 8.0, log: true}
      start_weight: {low: 0.05, high: 5.0, log: true}
      held_out: 0.1
      classifier_l2: 1.0e-5

  K-LV-LR: &ordinal
    class: K-LV
    space_name: ordinal
    trials: 48
    rungs: [6, 15, 45]  # epochs
    space:
      K: {low: 1, high: 8}
      prior: sizes
      start: sizes
      start_slope: {low: 0.05, high: 0.6, log: true}
      misfit_weight: {low: 1.0, high: 5.0, log: true}
      softness: {low: 3.0, high: 14.0, log: true}
      optimiser: adam
      rate: {low: 0.05, high: 0.4, log: true}
      customer_rate: {low: 0.1, high: 3.0, log: true}
      global_rate: {low: 0.012, high: 0.06, log: true}
      customer_l2: {low: 3.0, high: 60.0, log: true}
      customer_factor_l2: {low: 2.0, high: 1000.0, log: true}
      item_l2: {low: 5.0, high: 60.0, log: true}
      item_factor_l2: {low: 1.0, high: 30.0, log: true}
      item_slope_l2: {low: 30.0, high: 800.0, log: true}
      product_l2: {low: 30.0, high: 1000.0, log: true}
      global_l2: 0
      held_out: 0.1
      sample_epochs: 15
      classifier_l2: 1.0e-3

  K-LF-LR:
    <<: *ordinal
    class: K-LF

  K-LV-ML: &metric
    class: metric-learning
    after: K-LV-LR
    space_name: prototype+lmnn
    trials: 20
    rungs: [2, 8, 24]  # L-BFGS iterations
    space:
      # The prototype space
      n: {low: 200, high: 800, log: true}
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
      start: discriminant
      neighbours: {low: 10, high: 100, log: true}
      mu: {low: 0.05, high: 0.95}
      dimensions: {low: 1, high: 4}
      k: {low: 0.15, high: 0.5, log: true}

  K-LF-ML:
    <<: *metric
    after: K-LF-LR

  # The paper's own settings, with no search. `--config table2` runs them.
  K-LF-LR(paper):
    class: K-LF
    ranked: false
    keep: 1
    space_name: ordinal
    rungs: [450]
    space:
      K: 10
      prior: zero
      start: paper
      start_slope: 0
      misfit_weight: 1
      softness: 0
      optimiser: plain
      rate: &plain_rate 0.15  # the paper gives none; see docs/methods.md
      customer_rate: *plain_rate
      global_rate: *plain_rate
      customer_l2: &lambda 2
      customer_factor_l2: *lambda
      item_l2: *lambda
      item_factor_l2: *lambda
      item_slope_l2: *lambda
      product_l2: *lambda
      global_l2: *lambda
      held_out: 0
      sample_epochs: 0
      classifier_l2: 1.0e-5

  K-LF-ML(paper):
    class: metric-learning
    after: K-LF-LR(paper)
    ranked: false
    space_name: prototype+lmnn
    rungs: [50]
    space:
      {start: identity, n: 100, r_small: 1200, r_fit: 1200, r_large: 1200, p_small: 1.0, p_fit: 1.0, p_large: 1.0,
       q_small: 0.0, q_fit: 0.0, q_large: 0.0, neighbours: 53, mu: 0.5, dimensions: 12, k: 0.177}  # k: 53 of 300

  ordered:
    class: ordered
    always: true
    space_name: boosting
    rungs: [20, 50, 100]  # rounds
    space: {learning_rate: 0.12, num_leaves: 16, min_data_in_leaf: 200, feature_fraction: 0.6, lambda_l2: 30.0}

  id-ridge:
    class: id-ridge
    ranked: false
    keep: 1
    space_name: ridge
    trials: 12
    rungs: [2, 5]  # sweeps
    space:
      item_l2: {low: 0.7, high: 8.0, log: true}
      customer_l2: {low: 0.7, high: 5.0, log: true}
      product_l2: {low: 15.0, high: 200.0, log: true}
      item_slope_l2: {low: 15.0, high: 150.0, log: true}
      customer_slope_l2: {low: 5.0, high: 100.0, log: true}
      misfit_factor: {low: 1.5, high: 6.0, log: true}

  boosted:
    class: boosted
    after: id-ridge
    space_name: boosting
    trials: 2  # the score is nearly flat across this space
    rungs: [50, 150]  # rounds
    space:
      learning_rate: {low: 0.06, high: 0.12, log: true}
      num_leaves: {low: 14, high: 28, log: true}
      min_data_in_leaf: {low: 200, high: 800, log: true}
      feature_fraction: {low: 0.25, high: 0.5}
      lambda_l2: {low: 5.0, high: 100.0, log: true}
      network_share: {low: 0.35, high: 0.55}
