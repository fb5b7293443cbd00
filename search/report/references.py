"""The works that a methods section cites, as text and as BibTeX."""

from dataclasses import dataclass

_BIBTEX = str.maketrans({"&": r"\&", "ö": r"{\"o}", "é": r"{\'e}", "–": "--", "“": "``", "”": "''"})


@dataclass(frozen=True)
class Reference:
    """A paper in a journal or in proceedings.

    >>> SVM.citation
    'Cortes and Vapnik, 1995'
    """

    key: str
    """Its key in BibTeX."""
    authors: str
    """As BibTeX lists them: "Surname, Initials", joined by "and"."""
    year: int
    title: str
    venue: str
    pages: str = ""
    volume: str = ""
    """Only a journal has one."""

    @property
    def citation(self) -> str:
        """The authors and the year, as they stand in running text."""
        surnames = [author.partition(",")[0] for author in self.authors.split(" and ")]
        names = f"{surnames[0]} et al." if len(surnames) > 2 else " and ".join(surnames)
        return f"{names}, {self.year}"

    @property
    def text(self) -> str:
        """Its entry in a list of references."""
        authors = self.authors.replace(" and others", " et al.").replace(" and ", "; ")
        place = ", ".join(filter(None, [self.venue, self.volume, self.pages]))
        return f"{authors} ({self.year}). {self.title}. {place}."

    @property
    def bibtex(self) -> str:
        """Its entry in a BibTeX file."""
        kind, venue_field = (
            ("article", "journal") if self.volume else ("inproceedings", "booktitle")
        )
        fields = {
            "author": self.authors,
            # The second pair of braces keeps BibTeX from changing the case of names.
            "title": f"{{{self.title}}}",
            venue_field: self.venue,
            "volume": self.volume,
            "pages": self.pages,
            "year": str(self.year),
        }
        lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items() if value]
        return f"@{kind}{{{self.key},\n{''.join(lines)}}}\n".translate(_BIBTEX)


OPENSMILE = Reference(
    "eyben2010opensmile",
    "Eyben, F. and Wöllmer, M. and Schuller, B.",
    2010,
    "openSMILE: the Munich versatile and fast open-source audio feature extractor",
    "Proceedings of the 18th ACM International Conference on Multimedia",
    "1459–1462",
)
COMPARE = Reference(
    "schuller2016compare",
    "Schuller, B. and Steidl, S. and Batliner, A. and Hirschberg, J. and Burgoon, J. K. and "
    "Baird, A. and Elkins, A. and Zhang, Y. and Coutinho, E. and Evanini, K.",
    2016,
    "The INTERSPEECH 2016 Computational Paralinguistics Challenge: deception, sincerity & native "
    "language",
    "Proceedings of Interspeech",
    "2001–2005",
)
EGEMAPS = Reference(
    "eyben2016gemaps",
    "Eyben, F. and Scherer, K. R. and Schuller, B. W. and Sundberg, J. and André, E. and Busso, C. "
    "and Devillers, L. Y. and Epps, J. and Laukka, P. and Narayanan, S. S. and Truong, K. P.",
    2016,
    "The Geneva Minimalistic Acoustic Parameter Set (GeMAPS) for voice research and affective "
    "computing",
    "IEEE Transactions on Affective Computing",
    "190–202",
    volume="7",
)
WHISPER = Reference(
    "radford2023whisper",
    "Radford, A. and Kim, J. W. and Xu, T. and Brockman, G. and McLeavey, C. and Sutskever, I.",
    2023,
    "Robust speech recognition via large-scale weak supervision",
    "Proceedings of the 40th International Conference on Machine Learning",
    "28492–28518",
)
WAV2VEC2 = Reference(
    "baevski2020wav2vec",
    "Baevski, A. and Zhou, Y. and Mohamed, A. and Auli, M.",
    2020,
    "wav2vec 2.0: a framework for self-supervised learning of speech representations",
    "Advances in Neural Information Processing Systems 33",
    "12449–12460",
)
HUBERT = Reference(
    "hsu2021hubert",
    "Hsu, W.-N. and Bolte, B. and Tsai, Y.-H. H. and Lakhotia, K. and Salakhutdinov, R. and "
    "Mohamed, A.",
    2021,
    "HuBERT: self-supervised speech representation learning by masked prediction of hidden units",
    "IEEE/ACM Transactions on Audio, Speech, and Language Processing",
    "3451–3460",
    volume="29",
)
WAVLM = Reference(
    "chen2022wavlm",
    "Chen, S. and Wang, C. and Chen, Z. and Wu, Y. and Liu, S. and others",
    2022,
    "WavLM: large-scale self-supervised pre-training for full stack speech processing",
    "IEEE Journal of Selected Topics in Signal Processing",
    volume="16",
)
SVM = Reference(
    "cortes1995svm",
    "Cortes, C. and Vapnik, V.",
    1995,
    "Support-vector networks",
    "Machine Learning",
    "273–297",
    volume="20",
)
LSTM = Reference(
    "hochreiter1997lstm",
    "Hochreiter, S. and Schmidhuber, J.",
    1997,
    "Long short-term memory",
    "Neural Computation",
    "1735–1780",
    volume="9",
)
MIXUP = Reference(
    "zhang2018mixup",
    "Zhang, H. and Cisse, M. and Dauphin, Y. N. and Lopez-Paz, D.",
    2018,
    "mixup: beyond empirical risk minimization",
    "International Conference on Learning Representations",
)
CROSS_CORPUS_MIXUP = Reference(
    "akhtiamov2019cross",
    "Akhtiamov, O. and Siegert, I. and Karpov, A. and Minker, W.",
    2019,
    "Cross-corpus data augmentation for acoustic addressee detection",
    "Proceedings of SIGdial",
)
OPTUNA = Reference(
    "akiba2019optuna",
    "Akiba, T. and Sano, S. and Yanase, T. and Ohta, T. and Koyama, M.",
    2019,
    "Optuna: a next-generation hyperparameter optimization framework",
    "Proceedings of the 25th ACM SIGKDD International Conference on Knowledge Discovery & Data "
    "Mining",
    "2623–2631",
)
TPE = Reference(
    "bergstra2011tpe",
    "Bergstra, J. and Bardenet, R. and Bengio, Y. and Kégl, B.",
    2011,
    "Algorithms for hyper-parameter optimization",
    "Advances in Neural Information Processing Systems 24",
    "2546–2554",
)
AGRESTI_COULL = Reference(
    "agresti1998approximate",
    "Agresti, A. and Coull, B. A.",
    1998,
    "Approximate is better than “exact” for interval estimation of binomial proportions",
    "The American Statistician",
    "119–126",
    volume="52",
)
EFFECTIVE_SIZE = Reference(
    "korn1998intervals",
    "Korn, E. L. and Graubard, B. I.",
    1998,
    "Confidence intervals for proportions with small expected number of positive counts estimated "
    "from survey data",
    "Survey Methodology",
    "193–201",
    volume="24",
)
CLUSTER_VARIANCE = Reference(
    "bell2002bias",
    "Bell, R. M. and McCaffrey, D. F.",
    2002,
    "Bias reduction in standard errors for linear regression with multi-stage samples",
    "Survey Methodology",
    "169–181",
    volume="28",
)
DELONG = Reference(
    "delong1988areas",
    "DeLong, E. R. and DeLong, D. M. and Clarke-Pearson, D. L.",
    1988,
    "Comparing the areas under two or more correlated receiver operating characteristic curves: a "
    "nonparametric approach",
    "Biometrics",
    "837–845",
    volume="44",
)
CONCORDANCE = Reference(
    "lin1989concordance",
    "Lin, L. I.",
    1989,
    "A concordance correlation coefficient to evaluate reproducibility",
    "Biometrics",
    "255–268",
    volume="45",
)
ENSEMBLE_SELECTION = Reference(
    "caruana2004ensemble",
    "Caruana, R. and Niculescu-Mizil, A. and Crew, G. and Ksikes, A.",
    2004,
    "Ensemble selection from libraries of models",
    "Proceedings of the 21st International Conference on Machine Learning",
)
PARSELMOUTH = Reference(
    "jadoul2018parselmouth",
    "Jadoul, Y. and Thompson, B. and de Boer, B.",
    2018,
    "Introducing Parselmouth: a Python interface to Praat",
    "Journal of Phonetics",
    "1–15",
    volume="71",
)
