# A diagnosis for each person, from two sustained vowels.
#   eartune search minsk-als.yaml
#   eartune experiment cross-validate minsk-als.yaml --all-speakers --repeats 10 --permutations 19
task: diagnosis
corpora:
  minsk-als: {manifest: ../data/minsk-als/manifest.csv}
decide_by: speaker
metric: auc
threshold: {specificity: 0.9}
model: ridge
features: embeddings
extractors:
  embeddings: {normalise_level: true}
trials: 1
