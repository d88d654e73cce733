import pytest
from replies import Replies
from support.driver import Driver


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    with Driver("reply/reply_driver") as driver:
        yield Replies(driver, tmp_path_factory.mktemp("tokenizer"))
