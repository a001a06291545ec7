# Defaults and search spaces of the title task. See docs/configuration.md.
task: title
baseline: Baseline

stages:
  Baseline: &fixed
    class: rules
    always: true
    space_name: title-rule
    rungs: [100]

  Rule1: &searched
    class: rules
    space_name: title-rule
    keep: 1
    trials: 40
    rungs: [30, 60, 100]  # percent of the validation sessions
    reduction: 2
    space:
      x: {low: 1, high: 60}
    also: [{x: null, y: null, z: null}]  # cut nothing

  Rule1+2:
    <<: *searched
    trials: 150
    space:
      x: {low: 1, high: 60}
      y: {low: 1, high: 60}
      z: {low: 0, high: 5}

  # The paper's own settings
  Rule1(28):
    <<: *fixed
    space: {x: 28}
  Rule1+2(30,26,1):
    <<: *fixed
    space: {x: 30, y: 26, z: 1}

  learned-cut: &trees
    class: learned-cut
    after: Rule1+2
    space_name: boosting
    trials: 6
    rungs: [20, 60]  # rounds
    space:
      learning_rate: {low: 0.08, high: 0.4, log: true}
      num_leaves: {low: 8, high: 48, log: true}
      min_data_in_leaf: {low: 50, high: 3000, log: true}
      feature_fraction: {low: 0.6, high: 1.0}
      lambda_l2: {low: 0.1, high: 100.0, log: true}

  next-item:
    <<: *trees
    class: next-item
    ranked: false
    keep: 1
    trials: 4

  consensus:
    <<: *trees
    class: consensus
    after: next-item
