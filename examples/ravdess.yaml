# Acted English emotion, eight classes.
#   eartune search ravdess.yaml
#   eartune experiment cross-validate ravdess.yaml --all-speakers
task: emotion
corpora:
  ravdess: {manifest: ../data/ravdess/manifest.csv}
model: svm
features: compare
