"""Plans of a recorded GPU sweep, as if it had run with other settings."""

import gpuscale
from gpuscale.core.spec import Spec
from tests.corpus.reading import folder


def plan_with(transport="nvlink", of_run=None, **settings):
    """Also gives the run's record."""
    plan = gpuscale.plan(folder("gpu_kernels"), price=1, measured_only=True)
    ((label, (info, series)),) = plan._origins.items()
    spec = Spec.model_validate(info.spec.model_dump(exclude_defaults=True) | settings)
    info = info.model_copy(update={"spec": spec} | (of_run or {}))
    plan._origins = {label: (info, series.model_copy(update={"transport": transport}))}
    return plan, info
