# Three corpora in three languages, on Whisper's encoder. Needs the `embeddings` extra.
#   eartune experiment cross-corpus emotion-embeddings.yaml
#   eartune search emotion-embeddings.yaml     (also registers general.emotion)
task: emotion
classes: [anger, happiness, sadness, fear, neutral]
corpora:
  emodb: {manifest: ../data/emodb/manifest.csv}
  ravdess: {manifest: ../data/ravdess/manifest.csv}
  nemo: {manifest: ../data/nemo/manifest.csv}
model: ridge
features: embeddings
extractors:
  embeddings: {normalise_level: true}
trials: 1
