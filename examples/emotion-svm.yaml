# Three corpora in three languages, over the five classes that they share.
#   eartune experiment cross-corpus emotion-svm.yaml
#   eartune experiment select-features emotion-svm.yaml
task: emotion
classes: [anger, happiness, sadness, fear, neutral]
corpora:
  emodb: {manifest: ../data/emodb/manifest.csv}
  ravdess: {manifest: ../data/ravdess/manifest.csv}
  nemo: {manifest: ../data/nemo/manifest.csv}
model: svm
trim: false
folds: 1
trials: 10
