# yaml-language-server: $schema=run.schema.json
# A small network for the clothes of fashion_mnist.yaml, trained by several processes. It needs Linux and Open MPI:
#
#   go build -tags mpi ./cmd/argali
#   mpirun -np 2 --bind-to none ./argali train configs/fashion_mnist_workers.yaml
#
# A job that is killed carries on when it is started again. examples/multi_worker is the same job in Go.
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
  batch_size: 128   # of all workers together
  callbacks: [BackupAndRestore]
distribute:
  strategy: multi_worker
output: runs/fashion_mnist_workers
