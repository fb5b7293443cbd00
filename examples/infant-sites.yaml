# Infant- or adult-directed voices at 21 sites, each a corpus, from precomputed features.
# `id_person` is numbered within a site, which is fine: two corpora never share a speaker.
#   eartune experiment cross-corpus infant-sites.yaml
task: addressee
corpora:
  ACO: &site
    local_speaker_ids: true   # Each site numbers its own speakers.
    table: ../data/infant-directed-table/features.csv
    columns: {label: infantdir, speaker: id_person}
    labels: {0: adult, 1: infant}
    feature_columns: [praat_*, mir_*, npvi_*, tm_*]   # not `ids`, which gives the label away
    where: {id_site: ACO}
  ARA: {<<: *site, where: {id_site: ARA}}
  BEJ: {<<: *site, where: {id_site: BEJ}}
  HAD: {<<: *site, where: {id_site: HAD}}
  JEN: {<<: *site, where: {id_site: JEN}}
  KRA: {<<: *site, where: {id_site: KRA}}
  LIM: {<<: *site, where: {id_site: LIM}}
  MBE: {<<: *site, where: {id_site: MBE}}
  MEN: {<<: *site, where: {id_site: MEN}}
  MES: {<<: *site, where: {id_site: MES}}
  NYA: {<<: *site, where: {id_site: NYA}}
  PNG: {<<: *site, where: {id_site: PNG}}
  QUE: {<<: *site, where: {id_site: QUE}}
  SPA: {<<: *site, where: {id_site: SPA}}
  TOP: {<<: *site, where: {id_site: TOP}}
  TOR: {<<: *site, where: {id_site: TOR}}
  TSI: {<<: *site, where: {id_site: TSI}}
  TUR: {<<: *site, where: {id_site: TUR}}
  USD: {<<: *site, where: {id_site: USD}}
  VAN: {<<: *site, where: {id_site: VAN}}
  WEL: {<<: *site, where: {id_site: WEL}}
model: svm
folds: 1
trials: 8
space:
  C: {low: 1e-4, high: 1, log: true}
