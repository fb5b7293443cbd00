# Chowdhury and Riccardi (2017): SVM and DNN on acoustic, lexical and joined features.
#   eartune experiment ablation ablation.yaml
# The paper has one architecture for all three feature sets: to follow it, search once and then
# fix `depth`, `width_1`, `width_2` and so on.
task: competitiveness
corpora:
  calls:
    overlaps: PATH/TO/overlaps.csv   # with a `split` column
    words: PATH/TO/words.csv
    recordings: PATH/TO/recordings.csv
    snap: true
    context: [0.2, 0.3]
    channels: channel
model: [svm, dnn]
features: [overlap-acoustic, ngrams]
metric: macro_f1
folds: 1
prune: false
trim: false
trials: 30
space:
  shortest_ngram: 3               # padded trigrams
  longest_ngram: 3
  vocabulary: 5000
  equal_sets: false               # plain concatenation
  clip: 1e30                      # no clipping
  relevance: 0
  balance: false
  mixup_k: 0
  svm:
    kernel: linear
    loss: hinge
    C: 1
    scaling: range
    ngram_scaling: range
  dnn:
    scaling: z
    ngram_scaling: z
    span: false
    optimizer: adagrad
    batch_size: 100
    same_width: false
    noise: 0
    dropout: 0
    # The rest is our choice.
    depth: {low: 1, high: 4}
    width: [64, 128, 256, 512]
    learning_rate: 0.01
    epochs: 50
    patience: 10
    drop_after: 50
