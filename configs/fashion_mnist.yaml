# yaml-language-server: $schema=run.schema.json
# Fashion-MNIST: 60,000 pictures of clothes to train on, and 10,000 to test on. The first run
# downloads 30 MB into the user's cache. examples/fashion_mnist is the same in Go.
seed: 7
model:
  inputs:
    image: {shape: [28, 28, 1]}
  layers:
    - Rescaling: {scale: 0.00392156862745098}   # 1/255
    - Conv2D: {filters: 32, kernel_size: 3, padding: same, activation: relu}
    - MaxPooling2D
    - BatchNormalization
    - Conv2D: {filters: 64, kernel_size: 3, padding: same, activation: relu}
    - MaxPooling2D
    - BatchNormalization
    - Flatten
    - Dropout: {rate: 0.3}
    - Dense: {units: 128, activation: relu}
    - Dropout: {rate: 0.3}
    - Dense: {name: garment, units: 10, activation: softmax}
compile:
  optimizer:
    Adam:
      # Down to zero over the run: 10 epochs of 469 steps.
      learning_rate: {CosineDecay: {initial_learning_rate: 2e-3, decay_steps: 4690}}
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data:
  train: {dataset: {name: fashion_mnist, part: train}}
  validation: {dataset: {name: fashion_mnist, part: test}}
fit:
  epochs: 10
  batch_size: 128
output: runs/fashion_mnist
