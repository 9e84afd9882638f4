seed: 7
estimator:
  model: {BoostedTreesClassifier: {max_leaves: 4, min_leaf_rows: 5, categorical: [parts]}}
  max_steps: 24
  checkpoint_steps: 12
  keep_checkpoints: 1
  exporters: [{LatestExporter: {keep: 1}}]
data:
  train: {csv: {path: rows.csv, target: grade, drop: [note]}}
  split: 0.25
