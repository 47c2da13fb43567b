import pytest

from tests.model.expression_checks import check_refusal
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.requirement_text import merge_requirements, parse_requirement
from xce.model.requirements import Operation, Requirement, Reserve, SortKey, Span


def depth_of(expression):
    return 1 + max(map(depth_of, expression.operands)) if isinstance(expression, Operation) else 1


@pytest.mark.parametrize("text", ["", " \r\n", "\ufeff", "select[] rusage[ ]"])
def test_nothing_is_required(text):
    assert parse_requirement(text) == Requirement()


def test_every_section():
    parsed = parse_requirement(
        "\ufeffSELECT [ Swap > 1 &&\r\n (a || defined (B)) ] Order[-CPU : mem]\r\n"
        "rusage[MEM = 2 GB : duration=20 : decay=1, ngpus=2 || lic=1:duration=1h30m] "
        "span[ PTILE = 4 ], same[Type:model]"
    )
    assert [(clause.text, clause.names) for clause in parsed.select] == [
        ("Swap > 1", {"swp"}),
        ("(a || defined (B))", {"a", "b"}),
    ]
    assert parsed.order == (SortKey("r1m", True), SortKey("mem"))
    assert parsed.rusage == (
        (Reserve("mem", 2048, 1_200_000), Reserve("gpu", 2)),
        (Reserve("lic", 1, 5_400_000),),
    )
    assert (parsed.span, parsed.same) == (Span(tasks_per_host=4), ("type", "model"))


@pytest.mark.parametrize(
    "size", ["2048", "2048.0", "2G", "2gib", "2048MB", "2\u00a0G", "2 Gigabytes", "2.048e3"]
)
def test_sizes_count_mebibytes(size):
    parsed = parse_requirement(f"mem>={size} rusage[mem={size}/task]")
    assert [clause.expression.operands[1].value for clause in parsed.select] == [2048]
    assert parsed.rusage == ((Reserve("mem", 2048),),)


def test_repeated_sections_merge():
    parsed = parse_requirement(
        "a || b type==local rusage[mem=1:x=1] order[ut] span[hosts=1] !c select[(d && (a||b))] "
        "rusage[mem=2 || y=1] order[-ut:pg] span[hosts=-1] same[a] same[b:a]"
    )
    assert [sorted(clause.names) for clause in parsed.select] == [
        ["a", "b"],
        ["type"],
        ["c"],
        ["d"],
    ]
    assert parsed.rusage == (
        (Reserve("mem", 2), Reserve("x", 1)),
        (Reserve("mem", 1), Reserve("x", 1), Reserve("y", 1)),
    )
    assert parsed.order == (SortKey("ut"), SortKey("pg"))
    assert (parsed.span, parsed.same) == (Span(), ("a", "b"))


def test_the_job_wins_over_its_queue():
    queue = parse_requirement("a order[ut] rusage[mem=9:lic=1] span[hosts=1] same[type]")
    job = parse_requirement("b order[pg] rusage[mem=0] span[hosts=-1] same[model]")
    assert merge_requirements(queue, job) == parse_requirement(
        "a && b order[pg] rusage[mem=0:lic=1] span[hosts=-1] same[type:model]"
    )
    assert merge_requirements(queue, Requirement()) == queue
    assert merge_requirements(Requirement(), job) == job


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("select[mem>§]", "expected a name, a number"),
        ("select[mem>1§", "expected an operator or ']', but found the end"),
        ("(mem>1 §]", "or ')'"),
        ("mem §100", "expected an operator"),
        ("mem>§2X", "'2X' is not a number"),
        ("mem>§1e999", "too large"),
        ("a §and b", "expected '&&' or '||'"),
        ("a §& b", "expected '&&' or '||'"),
        ("§not a", "expected '!'"),
        ("1<mem§<3", "chained"),
        ("type==§'x", "never closed"),
        ("§open('x')", "the only function"),
        ("a §affinity[core(1)]", "expected select, order"),
        ("rusage §mem=1", "expected '['"),
        ("rusage[§ut=0.5]", "measures load"),
        ("rusage[§cpu=1]", "r1m can't be reserved"),
        ("rusage[§ncpus=1]", "fixed fact"),
        ("rusage[§slots=1]", "--tasks"),
        ("rusage[lic§]", "as in lic=1"),
        ("rusage[mem=§-1]", "zero or more"),
        ("rusage[mem=§9e14]", "too large"),
        ("rusage[gpus=§0.5]", "whole number"),
        ("rusage[gpu=1,§ngpus=2]", "given twice"),
        ("rusage[mem=1,§duration=5]", "reserves nothing"),
        ("rusage[mem=1:duration=§5x]", "not a duration"),
        ("rusage[mem=1:duration=§0]", "above zero"),
        ("rusage[" + "a=1||" * 8 + "§a=2]", "more than 8"),
        ("rusage[a=1||b=1||c=1] §rusage[d=1||e=1||f=1]", "more than 8"),
        ("span[hosts=§2]", "1 (one host)"),
        ("span[ptile=§0]", "from 1"),
        ("order[mem:§]", "a name to sort by"),
        ("a && " * 20 + "§) && b" + " && a" * 20, "expected a name"),
    ],
)
def test_bad_requirements(marked, words):
    check_refusal(parse_requirement, marked, words)


def test_an_error_shows_its_own_line_safely():
    with pytest.raises(InvalidInput) as caught:
        parse_requirement("a &&\r\n\tb=='\u65e5\x1b' && ]\r\nc")
    message, shown, caret = str(caught.value).split("\n")
    assert "line 2, column 13" in message
    assert (shown, caret) == ("   b=='\u65e5\\x1b' && ]", " " * 18 + "^")


@pytest.mark.parametrize(
    "grow",
    [
        lambda count: "!" * count + "a",
        lambda count: "a" + "+a" * count,
        lambda count: "a||(" * count + "a" + ")" * count,
    ],
)
def test_depth_is_limited(grow):
    (clause,) = parse_requirement(grow(limits.EXPRESSION_DEPTH - 1)).select
    assert depth_of(clause.expression) == limits.EXPRESSION_DEPTH
    for count in (limits.EXPRESSION_DEPTH, 800):
        with pytest.raises(InvalidInput, match="more than 32 deep"):
            parse_requirement(grow(count))


@pytest.mark.parametrize(
    ("text", "words"),
    [("(" * 4096, "deep"), ("+" * 4096, "deep"), ("a" * 4097, "too long")],
    ids=["parentheses", "signs", "length"],
)
def test_size_is_limited(text, words):
    with pytest.raises(InvalidInput, match=words):
        parse_requirement(text)
