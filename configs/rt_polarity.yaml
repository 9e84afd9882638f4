# yaml-language-server: $schema=run.schema.json
# Tells favourable sentences of film reviews from unfavourable ones, by their words and pairs of words.
#
# The data is not part of Argali. Unpack "sentence polarity dataset v1.0" from
# https://www.cs.cornell.edu/people/pabo/movie-review-data/ and save its two files beside this one, or name your
# copies with --set data.train.text.files.positive=FILE --set data.train.text.files.negative=FILE.
# Pang and Lee (2005), "Seeing stars: Exploiting class relationships for sentiment categorization with respect to
# rating scales".
seed: 7
model:
  layers:
    - TextVectorization: {max_tokens: 20000, ngrams: 2, output_mode: multi_hot}
    - Dense: {units: 16, activation: relu}
    - Dropout: {rate: 0.5}
    - Dense: {units: 1, activation: sigmoid}
compile:
  optimizer: adam
  loss: binary_crossentropy
  metrics: [accuracy]
data:
  train:
    text:
      files: {positive: rt-polarity.pos, negative: rt-polarity.neg}
  split: 0.1
fit:
  epochs: 3
  batch_size: 64
output: runs/rt_polarity
