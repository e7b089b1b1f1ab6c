import time

from linewarden.parallel import cpu_count, in_order


def test_results_keep_their_order_when_later_work_ends_first():
    def work(index):
        time.sleep(0.01 * (index % 2 == 0))
        return index

    assert list(in_order(work, range(12))) == list(range(12))


def test_work_runs_only_a_little_ahead_of_its_reader():
    items = iter(range(10_000))
    assert next(in_order(str, items)) == "0"
    assert next(items) <= 2 * cpu_count() + 1
