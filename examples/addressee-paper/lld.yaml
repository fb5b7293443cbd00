# Akhtiamov, Siegert, Karpov and Minker (2019): the "LLD" model.
#   eartune experiment cross-validate|cross-corpus|context lld.yaml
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
model: lstm
features: compare-lld
trials: 12
space:
  window: 2
  crops: sliding                  # every window, at 75% overlap
  stride: 1                       # one frame to a step
  depth: 2
  width: 64                       # our choice
  dropout: 0.2
  optimizer: adam
  learning_rate: [1e-3, 1e-4, 1e-5]
  drop_after: 10
  batch_size: 32
  epochs: 100
  patience: 100                   # no early stop; the best epoch on dev is kept
  balance: false
  scaling: z
  clip: 1e30                      # no clipping
  mixup_k: [0, 2]
  mixup_alpha: 0.5
  noise: 0.1                      # only without mixup; the level is our choice
experiment:
  windows: [1/8, 1/4, 1/2, 1, 2, 4, 8]
