# As emotion-svm.yaml, for `lstm`. One training to a cell; raise `trials` to search in each.
#   eartune experiment cross-corpus emotion-lstm.yaml
#   eartune experiment context emotion-lstm.yaml --target emodb --schemes none,within,nemo
task: emotion
classes: [anger, happiness, sadness, fear, neutral]
corpora:
  emodb: {manifest: ../data/emodb/manifest.csv}
  ravdess: {manifest: ../data/ravdess/manifest.csv}
  nemo: {manifest: ../data/nemo/manifest.csv}
model: lstm
trim: false
folds: 1
trials: 1
space:
  learning_rate: 0.004
  window: 2
  stride: 10
  epochs: 15
  patience: 4
  depth: 2
  width: 64
  dropout: 0.2
  mixup_k: 1
  mixup_alpha: 0.5
experiment:
  folds: 4
  windows: [0.2, 0.5, 1, 2, 4]
