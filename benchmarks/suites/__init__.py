"""Each suite yields cases. Contenders import their library themselves, inside their own process."""

from benchmarks.suites import (
    completion,
    cp,
    first_use,
    missing,
    operations,
    ratings,
    sparse,
    tucker,
)

SUITES = {
    "cp": cp.cases,
    "tucker": tucker.cases,
    "completion": completion.cases,
    "sparse": sparse.cases,
    "missing": missing.cases,
    "ratings": ratings.cases,
    "operations": operations.cases,
    "first_use": first_use.cases,
}
