"""Each suite yields cases. Contenders import their library themselves, inside their own process."""

from benchmarks.suites import (
    best_cp,
    chunked,
    completion,
    cp,
    files,
    first_use,
    matlab,
    missing,
    operations,
    others,
    ratings,
    sparse,
    tucker,
)

SUITES = {
    "cp": cp.cases,
    "best_cp": best_cp.cases,
    "tucker": tucker.cases,
    "completion": completion.cases,
    "sparse": sparse.cases,
    "missing": missing.cases,
    "ratings": ratings.cases,
    "operations": operations.cases,
    "others": others.cases,
    "matlab": matlab.cases,
    "chunked": chunked.cases,
    "files": files.cases,
    "first_use": first_use.cases,
}
