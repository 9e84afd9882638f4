seed: 4
model:
  shared:
    mixer: {Dense: {units: 4, activation: tanh}}
  graph:
    facts: {input: [weight, plant], layers: [FeatureSpace, {Dense: {units: 4}}, mixer]}
    words:
      input: note
      layers:
        - TextVectorization: {max_tokens: 20, output_sequence_length: 6}
        - Embedding: {input_dim: 20, output_dim: 4, mask_zero: true}
        - Bidirectional: {layer: {LSTM: {units: 2}}}
        - mixer
    parts: {input: [facts, words], layers: [Concatenate, {Dense: {units: 1}}]}
  outputs: [parts]
compile:
  optimizer: {SGD: {momentum: 0.9, learning_rate: {CosineDecay: {initial_learning_rate: 0.02, decay_steps: 30}}}}
  loss: huber
  metrics: [mae]
data:
  train: {csv: {path: rows.csv, target: parts, drop: [grade]}}
  split: 0.25
fit: {epochs: 4, batch_size: 16}
