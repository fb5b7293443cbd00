# Overlaps in real meetings, from the words of their first half second. The labels follow a rule,
# so this tests the pipeline and is not the paper's task.
#   eartune experiment ablation ami-overlaps.yaml
task: competitiveness
corpora:
  ami:
    overlaps: ../data/ami-overlaps/overlaps.csv
    words: ../data/ami-overlaps/words.csv
    first: 0.5
model: [svm, dnn, text-cnn]
folds: 1
trials: 6
