"""The 179 English stop words of NLTK's `stopwords` corpus, less its 26 contractions, which are matched in parts."""

_GROUPS = (
    "i me my myself we our ours ourselves you your yours yourself yourselves he him his himself she her hers herself",
    "it its itself they them their theirs themselves what which who whom this that these those",
    "am is are was were be been being have has had having do does did doing can will should",
    "a an the and but if or because as until while nor so than",
    "of at by for with about against between into through during before after above below to from up down in out",
    "on off over under again further then once here there when where why how now",
    "all any both each few more most other some such no not only own same too very just",
    "s t d ll m o re ve y ma ain aren couldn didn doesn don hadn hasn haven isn mightn mustn needn shan shouldn",
    "wasn weren won wouldn",
)
STOP_WORDS = frozenset(word for group in _GROUPS for word in group.split())
