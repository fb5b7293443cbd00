# The addressee from four numbers on how recognition went. Needs the `asr` extra.
#   eartune experiment cross-validate manybabies-asr.yaml --all-speakers
task: addressee
corpora:
  manybabies: {manifest: ../data/manybabies/manifest.csv}
model: svm
features: asr-meta
extractors:
  asr-meta: {language: en}
space:
  kernel: rbf
  C: {low: 0.1, high: 100, log: true}
  gamma: {low: 0.03, high: 3, log: true}
