# As emotion-svm.yaml, for `e2e`. One training to a cell; raise `trials` to search in each.
#   eartune experiment cross-corpus emotion-e2e.yaml
task: emotion
classes: [anger, happiness, sadness, fear, neutral]
corpora:
  emodb: {manifest: ../data/emodb/manifest.csv}
  ravdess: {manifest: ../data/ravdess/manifest.csv}
  nemo: {manifest: ../data/nemo/manifest.csv}
model: e2e
trim: false
folds: 1
trials: 1
space:
  learning_rate: 0.002
  window: 1
  noise: 0
  epochs: 10
  patience: 4
  depth: 2
  width: 64
  dropout: 0.2
  mixup_k: 1
  mixup_alpha: 0.5
