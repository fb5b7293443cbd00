# Acted German emotion, seven classes.
#   eartune search emodb.yaml
#   eartune experiment cross-validate emodb.yaml --all-speakers
#   eartune experiment select-features emodb.yaml
task: emotion
corpora:
  emodb: {manifest: ../data/emodb/manifest.csv}
model: svm
features: compare
