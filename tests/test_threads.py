import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from klic_lab.threads import _unthreaded


def threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_large_matrix_is_factored_on_one_thread_and_the_callers_setting_comes_back():
    with threadpool_limits(2):
        assert _unthreaded(threads)(np.eye(200)) == {1}
        assert threads() == {2}
