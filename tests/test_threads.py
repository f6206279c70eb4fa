import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from klic_lab.threads import _unthreaded, ahead


def threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_large_matrix_is_factored_on_one_thread_and_the_callers_setting_comes_back():
    with threadpool_limits(2):
        assert _unthreaded(threads)(np.eye(200)) == {1}
        assert threads() == {2}


@pytest.mark.parametrize("count", [0, 1, 2, 3, 9])
def test_working_ahead_gives_each_result_once_and_in_order(count):
    asked = []

    def square(number):
        asked.append(number)
        return number**2

    assert list(ahead(square, range(count))) == [number**2 for number in range(count)]
    assert sorted(asked) == list(range(count))


def test_working_ahead_stays_near_and_ends_with_its_caller():
    asked, before = [], set(threading.enumerate())
    results = ahead(asked.append, range(1000))
    next(results)
    results.close()
    assert set(asked) <= {0, 1, 2} and set(threading.enumerate()) <= before


def test_an_error_ahead_is_raised_in_its_turn():
    results = ahead(lambda number: 1 / (2 - number), range(5))
    assert [next(results), next(results)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_the_work_is_done_where_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert list(ahead(str, range(4))) == ["0", "1", "2", "3"]
