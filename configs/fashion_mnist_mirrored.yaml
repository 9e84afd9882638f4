# yaml-language-server: $schema=run.schema.json
# A small network for the clothes of fashion_mnist.yaml, with a copy on each of several devices. These two are replicas
# on the processor, so it runs anywhere. For GPUs: --set 'distribute.devices=[gpu:0, gpu:1]'.
# examples/multi_gpu is the same job in Go.
seed: 7
model:
  inputs:
    image: {shape: [28, 28, 1]}
  layers:
    - Rescaling: {scale: 0.00392156862745098}   # 1/255
    - Conv2D: {filters: 32, kernel_size: 3, activation: relu}
    - MaxPooling2D
    - Flatten
    - Dense: {units: 10, activation: softmax}
compile:
  optimizer: {Adam: {learning_rate: 3e-3}}
  loss: sparse_categorical_crossentropy
  metrics: [accuracy]
data:
  train: {dataset: {name: fashion_mnist, part: train}}
  validation: {dataset: {name: fashion_mnist, part: test}}
fit:
  epochs: 3
  batch_size: 128   # of all devices together
distribute:
  strategy: mirrored
  devices: [cpu:0, cpu:1]
output: runs/fashion_mnist_mirrored
