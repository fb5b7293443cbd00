# How infant-directed a clip sounds to listeners, from 1 to 7.
#   eartune search manybabies-idsness.yaml
#   eartune experiment cross-validate manybabies-idsness.yaml --all-speakers
task: idsness
kind: regression
corpora:
  manybabies:
    manifest: ../data/manybabies/manifest.csv
    ratings:
      table: ../data/manybabies/ratings.csv
      where: {scale: idsness}
      columns: {label: rating}
model: ridge
features: embeddings
extractors:
  embeddings: {normalise_level: true}
trials: 1
