"""Photos are spread over workers, whose looks a GPU takes in batches."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch

from mirnet_core.progress import in_threads
from mirnet_core.segmentation.segmenter import BatchedLook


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


def looks_while_the_first_is_held(pictures, look):
    started, free = Event(), Event()

    def held(some):
        started.set()
        free.wait()
        return look(some)

    batched = BatchedLook(held)
    with ThreadPoolExecutor(len(pictures)) as pool:
        answers = [pool.submit(batched, pictures[0])]
        started.wait()
        answers += [pool.submit(batched, some) for some in pictures[1:]]
        while len(batched._waiting) < len(pictures) - 1:
            time.sleep(0.001)
        free.set()
    return answers


def test_waiting_looks_of_one_size_pass_together_and_each_gets_its_own_answer():
    random, sizes = np.random.default_rng(0), []
    pictures = [random.random((count, side, side, 3)) for count, side in [(1, 4), (2, 4), (1, 8), (1, 4), (2, 8)]]

    def look(some):
        sizes.append(len(some))
        return some[..., 0], some.sum((1, 2, 3))

    for some, answer in zip(pictures, looks_while_the_first_is_held(pictures, look), strict=True):
        np.testing.assert_array_equal(answer.result()[0], some[..., 0])
        np.testing.assert_allclose(answer.result()[1], some.sum((1, 2, 3)))
    assert sizes == [1, 3, 3]


def test_a_failed_batch_fails_for_every_look_in_it():
    def look(some):
        raise MemoryError

    for answer in looks_while_the_first_is_held([np.zeros((1, 4, 4, 3))] * 3, look):
        with pytest.raises(MemoryError):
            answer.result()
