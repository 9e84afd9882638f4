# yaml-language-server: $schema=run.schema.json
# Predicts from census records whether a person earns more than $50,000 a year.
#
# The data is not part of Argali. Save adult.data and adult.test from https://archive.ics.uci.edu/dataset/2/adult
# beside this file, or name your copies with --set data.train.csv.path=FILE --set data.validation.csv.path=FILE.
# Becker and Kohavi (1996), UCI Machine Learning Repository; CC BY 4.0.
seed: 7
model:
  layers:
    - FeatureSpace
    - Dense: {units: 64, activation: relu}
    - Dropout: {rate: 0.3}
    - Dense: {units: 1, activation: sigmoid}
compile:
  optimizer: adam
  loss: binary_crossentropy
  metrics: [accuracy]
data:
  train:
    csv:
      path: adult.data
      # The files have no header. A copy that has one with these names is read as well.
      names: [age, workclass, ftnlwg, education, education-num, marital-status, occupation, relationship,
              race, sex, capital-gain, capital-loss, hours-per-week, native-country, earnings]
      target: earnings
      # The census's sampling weight says nothing about the person.
      drop: [ftnlwg]
  validation:
    # The first line of this file is a remark, and its labels end in a full stop.
    csv: {path: adult.test, skip_rows: 1, strip: {earnings: .}}
fit:
  epochs: 8
  batch_size: 128
output: runs/adult
