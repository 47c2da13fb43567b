import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.expression_checks import check_refusal, quick
from xce.model import conditions, limits
from xce.model.condition_text import format_condition, parse_condition
from xce.model.conditions import AllOf, AnyOf, Not, Settled, Term
from xce.model.errors import InvalidInput
from xce.model.job_ids import element_id

Kind = conditions.Test  # Under its own name, pytest would try to collect it.
ONE, TWO, THREE = (Term(Kind.DONE, job_id) for job_id in (1, 2, 3))


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (ONE, ["1", "done(1)", "\ufeff DONE ( 01 )\r\n", "((1))"]),
        (Term(Kind.DONE, element_id(12, 0)), ["12.0", "12[0]", "done(12 [ 0 ])"]),
        (Term(Kind.ENDED, 12, is_paired=True), ["ended(12[*])", "ended(12.*)"]),
        (Term(Kind.DONE, name="Map", is_paired=True), ["Map[*]", "'Map[*]'", 'done("Map"[*])']),
        (Term(Kind.DONE, name="12"), ["'12'", "\u201c12\u201d"]),
        (Term(Kind.DONE, name="12.fit-a*"), ["12.fit-a*"]),
        (Term(Kind.DONE, name="done"), ["done"]),
        (Term(Kind.EXIT, 1), ["exit(1)"]),
        (Term(Kind.EXIT, 1, operator="==", number=3), ["exit(1,3)", "exit(1, = 3)", "exit(1,==3)"]),
        (Term(Kind.NUMRUN, 1, operator="<=", number=0), ["numrun(1, <= 0)"]),
        (Term(Kind.NUMDONE, name="a"), ["NumDone(a,*)"]),
        (AnyOf((ONE, AllOf((Not(TWO), THREE)))), ["1||!2&&3", "1 || (!(2) &&\n3)"]),
        (AllOf((Not(AnyOf((ONE, TWO))), THREE)), ["!(1||2)&&3"]),
    ],
)
def test_conditions(expected, spellings):
    assert [parse_condition(spelling) for spelling in spellings] == [expected] * len(spellings)


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("§", "expected a job"),
        ("1 &&§", "expected a job"),
        ("1 §2", "expected '&&', '||'"),
        ("1§,2", "expected '&&', '||'"),
        ("§finished(1)", "expected one of done, ended"),
        ("done(1§", "expected ')'"),
        ("done(1§, 3)", "expected ')'"),
        ("done(§0)", "a job id from 1"),
        ("done(§1099511627776)", "a job id from 1"),
        ("1.§16777215", "an index from 0"),
        ("exit(1, §256)", "an exit code from 0 to 255"),
        ("numdone(1§)", "a count"),
        ("numdone(§1.2, *)", "whole array"),
        ("a§*b", "only the end"),
        ("a[§3]", "by its id"),
        ("done(§'')", "1 to 1024"),
    ],
)
def test_bad_conditions(marked, words):
    check_refusal(parse_condition, marked, words)


def test_limits():
    most = "&&".join(["1"] * limits.DEPENDENCY_TERMS)
    assert len(parse_condition(most).operands) == limits.DEPENDENCY_TERMS
    assert format_condition(parse_condition("!" * 31 + "1")) == "!" * 31 + "done(1)"
    for text, words in [
        (most + "&&1", "5000 terms"),
        ("!" * 32 + "1", "32 deep"),
        ("1||1&&(" * 16 + "1" + ")" * 16, "32 deep"),
        ("(" * 100_000, "32 deep"),
        ("1" * (limits.DEPENDENCY_CHARACTERS + 1), "too long"),
    ]:
        with pytest.raises(InvalidInput, match=words):
            parse_condition(text)


def test_a_settled_term_gives_its_reason():
    assert format_condition(AllOf((ONE, Settled(False, "2 failed")))) == "done(1) && 2 failed"


terms = st.builds(Term, st.just(Kind.STARTED), st.integers(1, 2**40 - 1)) | st.builds(
    Term,
    st.just(Kind.ENDED),
    name=st.text("a1.* &'\"(", min_size=1, max_size=4),
    is_paired=st.booleans(),
)


def combined(inner):
    several = st.lists(inner, min_size=2, max_size=3).map(tuple)
    return st.builds(Not, inner) | st.builds(AllOf, several) | st.builds(AnyOf, several)


@quick
@given(st.recursive(terms, combined, max_leaves=8))
def test_what_is_written_reads_back(condition):
    assert parse_condition(format_condition(condition)) == condition
