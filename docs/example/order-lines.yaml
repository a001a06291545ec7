task: fit
input:
  columns: {size: item_size, fit: return}
  labels: {0: fit, 1: returned}
  exclude: {delivery_date: "?"}
  short_and_long_sizes: true
