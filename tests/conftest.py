import pytest
from hypothesis import HealthCheck, settings

import mlirops as mo

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _restore_thread_count():
    before = mo.get_num_threads()
    yield
    mo.set_num_threads(before)
