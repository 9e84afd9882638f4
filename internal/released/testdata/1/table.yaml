seed: 3
model:
  layers:
    - FeatureSpace
    - Dense: {units: 8, activation: relu, kernel_regularizer: {L2: {l2: 1e-3}}, kernel_constraint: {MaxNorm: {max_value: 3}}}
    - Dropout: {rate: 0.2}
    - Dense: {units: 3, activation: softmax}
compile:
  optimizer: {Adam: {learning_rate: 0.02, use_ema: true, ema_momentum: 0.5, clipnorm: 1}}
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data:
  train: {csv: {path: rows.csv, target: grade, drop: [note]}}
  split: 0.25
fit:
  epochs: 5
  batch_size: 16
  class_weight: {top: 2}
  callbacks:
    - EarlyStopping: {patience: 10, restore_best_weights: true}
    - ReduceLROnPlateau: {patience: 2, min_delta: 10, factor: 0.5}
    - CSVLogger
    - BackupAndRestore: {save_freq: 4, max_to_keep: 1}
