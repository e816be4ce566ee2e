"""Photos are spread over workers."""

import torch

from mirnet_core.progress import in_threads


def test_each_worker_keeps_to_one_core_and_the_caller_to_its_own_count():
    own = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert set(in_threads(lambda _: torch.get_num_threads(), range(20))) == {1}
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(own)


def test_workers_keep_the_order_and_read_only_a_little_ahead():
    numbers = iter(range(1000))
    results = in_threads(lambda number: number**2, numbers)
    assert [next(results) for _ in range(50)] == [number**2 for number in range(50)]
    assert next(numbers) < 100
