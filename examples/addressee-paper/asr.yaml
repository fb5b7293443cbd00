# Akhtiamov, Siegert, Karpov and Minker (2019): the recogniser metafeatures.
# Needs the `asr` extra, or your own recogniser's four columns in each manifest.
#   eartune experiment cross-validate|cross-corpus asr.yaml
task: addressee
corpora:                          # each manifest has a `split` column with the paper's parts
  vacc:
    manifest: PATH/TO/vacc.csv    # labels: human, machine
  svc:
    manifest: PATH/TO/svc.csv
  homebank:
    manifest: PATH/TO/homebank.csv   # its original dev part is the test part; dev is then drawn
    labels: {adult: human, child: machine}
metric: uar
folds: 1
prune: false
trim: false                       # the whole utterance, with its pauses
model: svm
features: asr-meta
trials: 20
space:
  kernel: rbf
  C: {low: 0.1, high: 100, log: true}      # our choice
  gamma: {low: 0.03, high: 3, log: true}   # our choice
  scaling: z
  clip: 1e30                      # no clipping
  relevance: 0
  loss: hinge
  balance: false
  mixup_k: 0
