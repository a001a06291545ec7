task: toy
baseline: same
stages:
  same: {class: line, space: {slope: 1}}
  searched: {class: line, space: {slope: {low: 0, high: 5}}}
