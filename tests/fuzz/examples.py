"""Good texts in each small language, with the names that the fuzzed site has."""

REQUIREMENTS = [
    "hname == w1",
    "select[(mem > 1G || defined(scratch)) && !(type == local)] order[-r1m:mem]",
    "ncpus * 2 / (r1m - 1) >= -cpuf && os != 'rhel8'",
    "rusage[mem=2 GB/task:duration=1s:decay=1, ngpus=1 || licence=1:duration=1h30m]",
    "rusage[uplink=1:duration=1s] span[ptile=1]",
    "rusage[metered=2:scratch=5:tmp=1:swp=1] order[metered]",
    "span[hosts=1] same[row:type]",
]
DEPENDENCIES = [
    "done(1)",
    "2 || ended(3)",
    "done(1[*]) && (!exit(1.1, > 2) || numdone(1, *))",
    'started("first") && post_err("f*")',
    "numrun(1, >= 1) || numpend(2, == 0) || post_done(4)",
]
ARRAYS = ["1-10", "[0-100:7,3,50-60:2]%4", "16777214", "1-999999:2,2-999999:3"]
