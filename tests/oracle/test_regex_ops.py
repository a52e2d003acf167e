"""Regular expressions have RE2's syntax and meaning."""

import random

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, refuses

import tfuse

OPS = tf.raw_ops
words = str.split
TEXT = np.array(
    [
        *(
            line.encode()
            for line in ("", "baaac", "ab", "Aé \u017fK_٣ 中\u03b1", "a{,2} [x-y]^&~", "one\ntwo\n", "\v\f\t<b>1.5</b>")
        ),
        b"a\xffb\xe2\x82",
        b"\xed\xa0\x80\xe0\x80\x80\0",
        bytes(range(128)),
    ],
    dtype=object,
)
KERAS_PUNCTUATION = r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']'
PATTERNS = [
    KERAS_PUNCTUATION,
    *words(r"""a* a*? a|ab (a)|b ^ $ (?m)^|$ \A.|.\z . (?s).+ \C \b \B \w+ \W \d \D \s \S (?i)k (?i)\w (?i:A)a (?U)a+
    [^a] []x] [^]x] [a-] [\d-z] [[:punct:]] [[:^alpha:]x] [[x] [a&&b~~^] [^\W\d] [\--\/] \pL \PL \p{Han} \p{^Greek}
    [\p{Lu}\pN] \p{Cc} \p{Any} a{2} a{1,} a{0,2}? a{,2} a{02} { } ] \<b\> \_ \Q1.5\E \Q[x \x41 \x{e9} \101 \0 \v
    (?P<name>a)(b)? (|a)+ (a*)* (a*)+ ^* (?:) é <[^>]+>"""),
    "",
    "\\ | #",
]
BAD_PATTERNS = words(
    r"( ) a)(b [a [] * a** a+?? a{2}{3} a{1001} a{2,1} \ \1 \Z \e \é (?=a) (?x)a (?<n>a) [b-a] \p{Nope}"
)


def replacements(x, pattern, rewrites=("", r"<\0\\\1>", r"<\0>", r"x\ny")):
    choices = [(rewrite, every) for rewrite in rewrites for every in (False, True)]
    replaced = [OPS.RegexReplace(input=x, pattern=pattern, rewrite=r, replace_global=every) for r, every in choices]
    return tf.stack(replaced), OPS.RegexFullMatch(input=x, pattern=pattern)


def assert_same_matches(patterns):
    """One graph serves them all, so that each op is given a new pattern on each call."""
    graph = Graph(replacements, [TEXT, np.array(b"", dtype=object)], "static")
    model = graph.load_tfuse()
    with tf.compat.v1.Session(graph=graph.graph) as session:
        for pattern in patterns:
            feed = dict(zip(graph.feed, [TEXT, np.array(pattern.encode(), dtype=object)], strict=True))
            try:
                wanted = session.run(graph.fetch, feed)
            except tf.errors.InvalidArgumentError:
                with pytest.raises(tfuse.Error, match="pattern"):
                    model.run(feed)
                continue
            outputs = model.run(feed)
            for name, want in zip(graph.fetch, wanted, strict=True):
                assert outputs[name].tolist() == want.tolist(), pattern


def test_patterns():
    assert_same_matches(PATTERNS + BAD_PATTERNS)


def test_random_patterns():
    pieces = words(r"a a b . ( ) ( ) [ ] ^ $ | * + ? - {2} {1, } \w \S \b \\ é (?: (?i) [^a]")
    choose = random.Random(1)
    assert_same_matches("".join(choose.choices(pieces, k=choose.randint(1, 6))) for _ in range(300))


def test_static_forms():
    agrees(lambda x: tf.strings.regex_replace(x, KERAS_PUNCTUATION, ""), TEXT.reshape(2, 5))
    agrees(lambda x: tf.strings.regex_replace(x, "(a)(.)", r"\2\1", replace_global=False), TEXT)
    agrees(lambda x: tf.strings.regex_full_match(x, "a|ab"), TEXT)
    refuses(lambda x: tf.strings.regex_full_match(x, "(a"), TEXT, match=r"pattern '\(a'")


def test_huge_patterns_are_refused():
    for pattern in (r"\pL" * 1001, "a" * 300_000, r"(\pL{999}){999}"):
        graph = Graph(lambda x, pattern=pattern: tf.strings.regex_full_match(x, pattern), [TEXT], "static")
        with pytest.raises(tfuse.Error, match=r"over|limit"):
            graph.run_tfuse()
