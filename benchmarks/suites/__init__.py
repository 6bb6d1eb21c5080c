"""Each suite yields cases. Contenders import their library themselves, inside their own process."""

from benchmarks.suites import completion, cp, first_use, operations, tucker

SUITES = {
    "cp": cp.cases,
    "tucker": tucker.cases,
    "completion": completion.cases,
    "operations": operations.cases,
    "first_use": first_use.cases,
}
