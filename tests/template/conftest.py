import pytest
from support.driver import Driver


@pytest.fixture(scope="module")
def driver():
    with Driver("template/template_driver") as driver:
        yield driver
