# yaml-language-server: $schema=run.schema.json
# A functional model: a residual block on the built-in digits. Each node of the graph says what it
# reads, and which layers it applies.
seed: 7
model:
  inputs:
    image: {shape: [8, 8, 1]}
  graph:
    stem:
      input: image
      layers:
        - Rescaling: {scale: 0.0625}
        - Conv2D: {filters: 16, kernel_size: 3, padding: same, activation: relu}
    branch:
      input: stem
      layers:
        - Conv2D: {filters: 16, kernel_size: 3, padding: same, activation: relu}
        - Conv2D: {filters: 16, kernel_size: 3, padding: same}
    block:
      input: [stem, branch]
      layers: [Add, ReLU]
    digit:
      input: block
      layers:
        - MaxPooling2D
        - Flatten
        - Dropout: {rate: 0.2}
        - Dense: {units: 10, activation: softmax}
  outputs: [digit]
compile:
  optimizer: {Adam: {learning_rate: 3e-3}}
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data:
  train: {dataset: digits}
  split: 0.2
fit:
  epochs: 15
output: runs/digits_residual
