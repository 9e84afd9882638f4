# yaml-language-server: $schema=run.schema.json
# A wide-and-deep estimator for the census records of adult.yaml, which says where to get them.
#
# Run it again, after a kill or with a higher estimator.max_steps, and it carries on. The best model so far is
# the highest number in runs/adult_wide_and_deep/export/best.
seed: 7
estimator:
  model:
    WideAndDeepClassifier:
      wide:
        features:
          age: {float_discretized: {num_bins: 12}}
          hours-per-week: {float_discretized: {num_bins: 8}}
          # Most people have none, so quantiles would give these two a single bin.
          capital-gain: {float_discretized: {bin_boundaries: [1, 3000, 5000, 7000, 10000, 20000]}}
          capital-loss: {float_discretized: {bin_boundaries: [1, 1500, 1800, 2000, 2400]}}
        crosses: [[education, occupation], [age, education], [marital-status, occupation]]
        crossing_dim: 512
      hidden_units: [100, 50]
      dropout: 0.1
  max_steps: 2500
  batch_size: 128
  checkpoint_steps: 500
  exporters: [BestExporter]
data:
  train:
    csv:
      path: adult.data
      names: [age, workclass, ftnlwg, education, education-num, marital-status, occupation, relationship,
              race, sex, capital-gain, capital-loss, hours-per-week, native-country, earnings]
      target: earnings
      drop: [ftnlwg]
  # The best export is chosen on these rows, so adult.test is left for the end.
  split: 0.1
output: runs/adult_wide_and_deep
