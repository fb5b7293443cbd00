# Infant- or adult-directed speech. Duration alone does well here: see `eartune check`.
#   eartune search manybabies.yaml
#   eartune experiment cross-validate manybabies.yaml --all-speakers
task: addressee
corpora:
  manybabies: {manifest: ../data/manybabies/manifest.csv}
model: svm
features: compare
