"""Other libraries' GPU arrays are read as what they are, in order with the caller's stream."""

import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics.inputs import origin
from tests.support import close, need, run_python, skewed

SUBNORMALS = np.float32([1e-44, 1e-42, 1e-40, 0.5])


@pytest.fixture
def tensors(request, cupy, monkeypatch):
    """Puts a tensor on the GPU. With no GPU, it only claims to be on the second of two."""
    torch = need("torch")
    if request.config.getoption("--gpu"):
        return SimpleNamespace(torch=torch, put=lambda tensor: tensor.cuda())

    class OnGpu(torch.Tensor):
        is_cuda, is_cpu, device = True, False, torch.device("cuda", 1)

    stream = SimpleNamespace(cuda_stream=0)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda gpu: {1: stream}[gpu])
    origin._as_cupy_stream.cache_clear()
    return SimpleNamespace(torch=torch, put=lambda x: x.as_subclass(OnGpu), stream=stream)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "bfloat16", "float32"])
def test_tensors_of_any_dtype_and_layout(tensors, dtype):
    torch, (truth, models) = tensors.torch, skewed(500, 2, models=3)
    dtype = getattr(torch, dtype)
    held = torch.tensor(models.T.copy(), dtype=dtype, requires_grad=dtype.is_floating_point)
    found = fm.confusion_matrix(truth[1:], tensors.put(held).T[:, 1:])
    assert np.array_equal(found, fm.confusion_matrix(truth[1:], models[:, 1:]))
    assert fm.confusion_matrix([], tensors.put(held[:0, 0])).shape[:-2] == ()


@pytest.mark.parametrize("shape", [(300, 3), (300, 101), (4, 19, 160)])
def test_bfloat16_scores_are_read_in_place(tensors, shape):
    scores = tensors.torch.randn(shape).bfloat16()
    guess, view = scores.argmax(1), fm.from_scores(tensors.put(scores), class_axis=1)
    assert view._scores.values.itemsize == 2
    assert np.array_equal(view, guess)
    cm = np.asarray(fm.confusion_matrix(tensors.put(guess), view, axis=tuple(range(guess.ndim))))
    assert cm.trace() == guess.numel()


def test_a_tensor_with_its_negative_bit_set(tensors):
    values = tensors.put(tensors.torch.tensor([1 + 1j, 1 + 2j])).conj().imag
    assert values.is_neg()
    assert fm.confusion_matrix([-1, -2], values).labels.tolist() == [-2, -1]


@pytest.mark.parametrize("on_gpu", [False, True])
def test_a_tensor_with_no_storage_is_refused(request, tensors, on_gpu):
    torch = tensors.torch
    real = on_gpu and request.config.getoption("--gpu")

    class Wrapper(torch.Tensor):
        is_cuda, is_cpu = on_gpu, not on_gpu

        @classmethod
        def __torch_dispatch__(cls, *arguments, **keywords):
            raise NotImplementedError

    wrapper = torch.Tensor._make_wrapper_subclass(Wrapper, (4,), device="cuda" if real else "cpu")
    with pytest.raises(TypeError, match=r"y_pred is a Wrapper.*full_tensor"):
        fm.accuracy([0, 1, 0, 1], wrapper)


def test_sparse_and_complex_tensors_are_refused(tensors):
    with pytest.raises(TypeError, match="to_dense"):
        fm.accuracy([0, 1], tensors.torch.arange(2).to_sparse())
    with pytest.raises(TypeError, match="real numbers"):
        fm.accuracy([0, 1], tensors.put(tensors.torch.tensor([1j, 0])))


@pytest.mark.parametrize(("handle", "expected"), [(77, 77), (0, 1)])
def test_all_work_goes_on_pytorchs_stream(emulated, tensors, monkeypatch, handle, expected):
    def as_it_is(self, result):
        return result

    monkeypatch.setattr(origin.Origin, "wrap", as_it_is)  # which would need a real device
    torch, tensors.stream.cuda_stream = tensors.torch, handle
    truth, models = (tensors.put(torch.tensor(x)) for x in skewed(20_000, 300, models=2))
    scores = tensors.put(torch.linspace(0, 1, 20_000, dtype=torch.bfloat16))
    emulated.STREAMS.clear()
    cm = fm.confusion_matrix(truth, models, by=np.arange(20_000) % 9, labels=range(300))
    fm.report(cm + cm), fm.accuracy(cm[0]), cm.tn, repr(cm), cm.to_dict()
    fm.cohen_kappa(truth.view(200, 100).T, models[0].view(100, 200), axis=(0, 1))
    fm.accuracy(truth / 2, truth / 2, labels=np.arange(300) / 2)
    fm.compare(truth, models, metric="cohen_kappa", n_resamples=5, sample_weight=scores)
    fm.bootstrap(truth, models, metric="accuracy", n_resamples=5)
    fm.asymptotic_interval(truth, models, metric="accuracy", sample_weight=scores)
    fm.tune_thresholds(truth > 0, scores, metric="f1").predict(scores)
    fm.confusion_matrix_at_thresholds(truth > 0, scores)
    logits, total = scores.view(-1, 4), fm.Accumulator()
    total.update(truth[:5000] % 4, fm.from_scores(logits, class_axis=1))
    np.asarray(fm.from_scores(logits, threshold=0.5)), total.reset()
    assert {expected} == emulated.STREAMS


def test_another_librarys_stream_is_waited_for(emulated, cupy, tensors):
    with cupy.cuda.Device(1):
        truth = cupy.arange(5)
    tensors.stream.cuda_stream = 77
    emulated.STREAMS.clear()
    fm.confusion_matrix(truth, tensors.put(tensors.torch.arange(5)))
    assert {0, 77} == emulated.STREAMS


def test_an_update_keeps_another_librarys_array_until_it_is_read(emulated, cupy, tensors):
    total, guess = fm.Accumulator(range(5)), tensors.put(tensors.torch.arange(5))
    with cupy.cuda.Device(1):
        truths = [cupy.arange(5), cupy.arange(5)]
    first = weakref.ref(truths[0])
    total.update(truths.pop(0), guess)
    assert first() is not None
    total.update(truths.pop(0), guess)
    assert first() is None


def test_subnormal_floats_stay_apart(cupy):
    truth, scores = np.array([0, 0, 1, 1]), cupy.asarray(SUBNORMALS)
    found = fm.tune_thresholds(truth, scores, metric="accuracy")
    assert found == fm.tune_thresholds(truth, SUBNORMALS, metric="accuracy")
    assert found.predict(scores).tolist() == truth.tolist()
    assert fm.confusion_matrix_at_thresholds(truth, scores)[1].tolist() == SUBNORMALS[::-1].tolist()
    weighted = fm.confusion_matrix(np.arange(4), np.arange(4), sample_weight=scores)
    assert weighted.tp.tolist() == SUBNORMALS.tolist()
    with pytest.raises(ValueError, match="not a whole number"):
        fm.accuracy([0, 0, 0], scores[:3])


def test_a_metric_may_return_a_tensor(backend):
    torch, given = need("torch"), list(map(backend.put, skewed(3000, 40, accuracy=0.1)))

    def first_hits(cm):
        return cm.tp[..., 0] * 1.0

    def as_tensor(cm):
        return torch.tensor(first_hits(cm).tolist(), requires_grad=True)

    found, expected = (
        fm.bootstrap(*given, metric=metric, n_resamples=9, rng=0, method="percentile")
        for metric in (as_tensor, first_hits)
    )
    close(backend.get(found.distribution), backend.get(expected.distribution))


def test_the_proxies_of_cudf_pandas_are_read_as_pandas():
    class Proxy:
        __module__, __cuda_array_interface__ = "cudf.pandas", None

        def __init__(self, wrapped):
            self._wrapped = wrapped

        def as_cpu_object(self):
            return self._wrapped

    class DataFrame(Proxy):
        __module__ = "cudf.pandas"

        def items(self):
            return [(name, Proxy(column)) for name, column in self._wrapped.items()]

    frame = pd.DataFrame({"a": ["cat", "dog", "dog"], "b": ["cat", "cat", "dog"]})
    assert fm.confusion_matrix(Proxy(frame.a), DataFrame(frame)) == fm.confusion_matrix(
        frame.a, frame
    )


def test_a_gpu_tensor_without_cupy_says_what_to_install(tensors, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match="cupy-cuda12x"):
        fm.accuracy([0, 1], tensors.put(tensors.torch.arange(2)))


def test_unaligned_items_are_refused(cupy):
    with pytest.raises(ValueError, match="not aligned"):
        fm.accuracy([0, 0], cupy.zeros(17, np.uint8)[1:].view(np.int64))


def test_input_from_a_side_stream(real):
    import torch

    truth, models = skewed(1_000_000, 5, models=3)
    with torch.cuda.stream(torch.cuda.Stream()):
        source, guess = torch.tensor(models).cuda(), torch.zeros(models.shape, device="cuda")
        for given in (truth, real.asarray(truth)):
            fm.cohen_kappa(given, guess.zero_())
            torch.cuda._sleep(200_000_000)
            guess.copy_(source)
            scores = fm.cohen_kappa(given, guess)
            close(scores.tolist(), fm.cohen_kappa(truth, models))
        assert fm.cohen_kappa(truth, guess).device == guess.device


@pytest.mark.parametrize("made_there", [False, True])
def test_a_result_that_is_read_on_a_side_stream_and_dropped(real, made_there):
    import torch

    scores, side = torch.ones(2**20, device="cuda"), torch.cuda.Stream()
    thresholds = fm.Thresholds([0.5], [0, 1])
    for _ in range(3):
        with torch.cuda.stream(side if made_there else None):
            labels = thresholds.predict(scores)
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            labels.record_stream(side)
            torch.cuda._sleep(200_000_000)
            total = labels.sum()
        del labels
        others = [real.zeros(2**20, np.int64) for _ in range(4)], thresholds.predict(-scores)
        torch.cuda.synchronize()
        assert (total.item(), others[1].sum().item()) == (2**20, 0)


def test_updates_in_a_cuda_graph(real):
    import torch

    masks = torch.randint(19, (32, 16, 16), device="cuda")
    logits = torch.randn(32, 19, 16, 16, device="cuda", dtype=torch.float16)
    total, graph, wanted = fm.Accumulator(ignore=255), torch.cuda.CUDAGraph(), 0
    total.update(masks, fm.from_scores(logits, class_axis=1))
    with torch.cuda.graph(graph):
        total.update(masks, fm.from_scores(logits, class_axis=1))
    total.reset()
    for _ in range(3):
        logits.normal_()
        graph.replay()
        wanted += fm.confusion_matrix(masks, logits.argmax(1), axis=(0, 1, 2))
    assert total.compute() == wanted


def test_a_first_update_cannot_be_captured(emulated, cupy, monkeypatch):
    monkeypatch.setattr(emulated.STATE, "capturing", True)
    with pytest.raises(RuntimeError, match="before the capture"):
        fm.Accumulator(range(2)).update(cupy.arange(2), cupy.arange(2))


def test_cupys_per_thread_default_stream(real):
    code = """if True:
        import torch, fastmetrics as fm
        labels, late = torch.arange(4096, device="cuda") % 2, torch.zeros(4096, device="cuda")
        fm.accuracy(labels, late)
        torch.cuda._sleep(200_000_000)
        late.copy_(labels)
        print(fm.accuracy(labels, late).item())
        print(fm.Thresholds([1], [0, 1]).predict(late).sum().item())
    """
    assert run_python(code, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1").split() == ["1.0", "2048"]


def test_jax_on_the_gpu(real):
    import jax

    truth, models = skewed(100_000, 5, models=3)
    guess = jax.device_put(models, jax.devices("gpu")[0])
    scores = fm.cohen_kappa(truth, guess)
    assert scores.devices() == guess.devices()
    close(scores, fm.cohen_kappa(truth, models), 1e-6)
    interval = fm.bootstrap(truth, guess, metric="accuracy", n_resamples=9)
    assert interval.distribution.devices() == guess.devices()
