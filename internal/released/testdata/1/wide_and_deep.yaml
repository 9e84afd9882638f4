seed: 6
estimator:
  model:
    WideAndDeepClassifier:
      wide:
        features: {weight: {float_discretized: {num_bins: 4}}}
        crosses: [[weight, plant]]
        crossing_dim: 8
      hidden_units: [6]
  max_steps: 24
  batch_size: 16
  checkpoint_steps: 12
  keep_checkpoints: 1
  exporters: [{BestExporter: {keep: 1}}]
data:
  train: {csv: {path: rows.csv, target: grade, drop: [note]}}
  split: 0.25
