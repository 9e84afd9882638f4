# yaml-language-server: $schema=run.schema.json
# Linear regression: a penguin's mass in grams from the length of its flipper. penguins.yaml says where to get the
# table. examples/regression is the same job in Go.
seed: 7
model:
  layers:
    # It centres the length, and puts the mean where one is missing.
    - FeatureSpace
    - Dense: {units: 1}
compile:
  optimizer: sgd
  loss: mse
  metrics: [root_mean_squared_error, r2_score]
data:
  train:
    csv: {path: penguins.csv, select: [flipper_length_mm], target: body_mass_g, skip_missing_target: true}
  split: 0.2
fit:
  epochs: 100
output: runs/penguins_mass
