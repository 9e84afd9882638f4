# yaml-language-server: $schema=run.schema.json
# Boosted trees for the census records of adult.yaml, which says where to get them. All settings are the defaults.
estimator:
  model: BoostedTreesClassifier
  max_steps: 100
  exporters: [LatestExporter]
data:
  train:
    csv:
      path: adult.data
      names: [age, workclass, ftnlwg, education, education-num, marital-status, occupation, relationship,
              race, sex, capital-gain, capital-loss, hours-per-week, native-country, earnings]
      target: earnings
      drop: [ftnlwg]
  validation:
    csv: {path: adult.test, skip_rows: 1, strip: {earnings: .}}
output: runs/adult_trees
