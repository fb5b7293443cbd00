# As emotion-svm.yaml, for `lstm`. One training to a cell; raise `trials` to search in each.
#   eartune experiment cross-corpus emotion-lstm.yaml
#   eartune experiment context emotion-lstm.yaml
task: emotion
classes: [anger, happiness, sadness, fear, neutral]
corpora:
  emodb: {manifest: ../data/emodb/manifest.csv}
  ravdess: {manifest: ../data/ravdess/manifest.csv}
  nemo: {manifest: ../data/nemo/manifest.csv}
model: lstm
folds: 1
trials: 1
space:
  learning_rate: 0.002
  window: 2
  depth: 2
  width: 64
  dropout: 0.2
  mixup_k: 2
  mixup_alpha: 0.5
experiment:
  target: emodb
  folds: 4
  windows: [0.25, 0.5, 1, 2, 4]
  schemes: [none, within, all]
