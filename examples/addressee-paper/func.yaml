# Akhtiamov, Siegert, Karpov and Minker (2019): the "func" model.
#   eartune experiment cross-validate|cross-corpus|select-features func.yaml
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
features: compare
trials: 12
space:
  kernel: linear
  C: {low: 1e-5, high: 1, log: true}   # our choice
  scaling: z
  clip: 1e30                      # no clipping
  relevance: 0
  loss: hinge
  balance: false
  mixup_k: [0, 2]
  mixup_alpha: 0.5
