# yaml-language-server: $schema=run.schema.json
# A small convolutional network on the 1,797 handwritten digits that are built into Argali.
# It downloads nothing and trains in seconds.
seed: 7
model:
  inputs:
    image: {shape: [8, 8, 1]}
  layers:
    - Rescaling: {scale: 0.0625}
    - Conv2D: {filters: 16, kernel_size: 3, padding: same, activation: relu}
    - Conv2D: {filters: 32, kernel_size: 3, padding: same, activation: relu}
    - MaxPooling2D
    - Flatten
    - Dropout: {rate: 0.3}
    - Dense: {name: digit, units: 10, activation: softmax}
compile:
  optimizer: {Adam: {learning_rate: 3e-3}}
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data:
  train: {dataset: digits}
  split: 0.2
fit:
  epochs: 15
  batch_size: 32
output: runs/digits
