import pytest

from tests.mutants.__main__ import try_tests
from tests.mutants.catalogue import MUTANTS
from tests.mutants.workshop import PROJECT, Workshop


@pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)
def test_a_mutant_still_fits_the_source(mutant):
    source = (PROJECT / mutant.path).read_text()
    planted = mutant.planted_in(source)
    compile(planted, mutant.path, "exec")
    assert planted != source and (PROJECT / "tests" / mutant.tests).is_file()


def test_only_a_real_failure_counts_as_a_catch(tmp_path):
    workshop, real = Workshop(tmp_path), MUTANTS["leader-counts-itself-before-sync"]
    assert "counts_itself_only_after_its_sync" in try_tests(workshop, real, [real.tests])
    harmless = real._replace(replacement=f"{real.text}  # The same.")
    assert try_tests(workshop, harmless, [real.tests]) is None
    for broken in ("(", "no_such_name"):
        with pytest.raises(LookupError, match="by accident"):
            try_tests(workshop, real._replace(replacement=broken), [real.tests])
    with pytest.raises(LookupError, match="0 times"):
        try_tests(workshop, real._replace(text="no such text"), [real.tests])
