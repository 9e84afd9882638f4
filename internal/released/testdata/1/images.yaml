seed: 5
model:
  inputs: {image: {shape: [8, 8, 1]}}
  layers:
    - Rescaling: {scale: 0.0625}
    - name: stem
      layers:
        - Conv2D: {filters: 4, kernel_size: 3, use_bias: false}
        - BatchNormalization: {momentum: 0.8}
        - Activation: {activation: gelu}
    - LocallyConnected2D: {filters: 2, kernel_size: 2, strides: 2, trainable: false}
    - Flatten
    - Dense: {units: 10}
compile:
  optimizer: {RMSprop: {learning_rate: 0.01, epsilon: 1e-3}}
  loss: {SparseCategoricalCrossentropy: {from_logits: true}}
data:
  train: {dataset: {name: digits, take: 150}}
fit: {epochs: 4, batch_size: 24, validation_split: 0.1, callbacks: [{BackupAndRestore: {max_to_keep: 1}}]}
