# yaml-language-server: $schema=run.schema.json
# Transfer learning: handwritten digits from 90 labels, with the frozen convolutions of a model that was trained on
# clothes. Train fashion_mnist.yaml first, from the folder above this one, or name a model with
# --set model.layers.2.from=FILE. examples/transfer is the same job in Go.
seed: 7
model:
  inputs:
    image: {shape: [8, 8, 1]}
  layers:
    # The base takes 28 by 28 pixels from 0 to 255, and these go from 0 to 16.
    - Resizing: {height: 28, width: 28}
    - Rescaling: {scale: 15.9375}
    - {from: ../runs/fashion_mnist/model.keras, outputs: [flatten], trainable: false}
    - Dense: {name: digit, units: 10, activation: softmax}
compile:
  optimizer: adam
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data:
  train: {dataset: digits}
  split: 0.95
fit:
  epochs: 100
  batch_size: 10
  validation_batch_size: 256
  validation_freq: 10
output: runs/digits_transfer
