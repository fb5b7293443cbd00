# Experts' scores of English pronunciation, from 0 to 10: two targets in one model.
#   eartune search speechocean.yaml
#   eartune experiment cross-validate speechocean.yaml --all-speakers --folds 5
task: pronunciation
kind: regression
corpora:
  speechocean:
    manifest: ../data/speechocean/manifest.csv
    columns: {label: [total, fluency]}
    ratings: ../data/speechocean/ratings.csv
model: ridge
features: embeddings
extractors:
  embeddings: {normalise_level: true}
trials: 1
