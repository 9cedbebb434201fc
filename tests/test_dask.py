"""Dask input, on a real cluster of two worker processes."""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics.inputs import partitions
from tests.support import close, need, skewed

dask, da, dd, distributed = map(need, ["dask", "dask.array", "dask.dataframe", "distributed"])
TRUTH, MODELS = skewed(3000, 4, models=3)
TRUTH[-1] = 9  # a class of the last block only
WEIGHTS, SITES = (
    np.random.default_rng(0).lognormal(size=3000),
    np.array(["x", "y"])[np.arange(3000) // 1700],
)


@pytest.fixture(scope="module", autouse=True)
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):  # fmt: skip
        yield client


def lazy(array, rows=700):
    return da.from_array(array, chunks=(*[2] * (array.ndim - 1), rows))


def of_unknown_size(array, rows):
    padded = lazy(np.r_[np.full(rows, -1), array], rows)  # the first block ends up empty
    return padded[padded >= 0]


def test_arrays_cut_in_different_places():
    options = {"by": lazy(SITES, 1234), "sample_weight": WEIGHTS.tolist()}
    found = fm.confusion_matrix(lazy(TRUTH), lazy(MODELS, 450), **options)
    expected = fm.confusion_matrix(TRUTH, MODELS, by=SITES, sample_weight=WEIGHTS)
    close(found.counts, expected.counts)
    assert found.groups.tolist() == ["x", "y"]
    assert fm.cohen_kappa(TRUTH, lazy(MODELS[0])) == fm.cohen_kappa(TRUTH, MODELS[0])
    assert repr(fm.report(lazy(TRUTH[:, None]), lazy(MODELS[0]))) == repr(
        fm.report(TRUTH, MODELS[0])
    )


@pytest.mark.parametrize("rows", [700, 650, 200])
def test_chunks_of_unknown_size(rows):
    found = fm.confusion_matrix(of_unknown_size(TRUTH, 700), of_unknown_size(MODELS[0], rows))
    assert found == fm.confusion_matrix(TRUTH, MODELS[0])


@pytest.mark.parametrize("axis", [(0, 1, 2), (1, 2)])
def test_masks(axis):
    truth, guess = TRUTH.reshape(5, 20, 30), MODELS[0].reshape(5, 20, 30)
    found = fm.confusion_matrix(
        da.from_array(truth, (2, 11, 30)), da.from_array(guess, 16), axis=axis, ignore=0
    )
    assert found == fm.confusion_matrix(truth, guess, axis=axis, ignore=0)


def test_frames_with_text_and_empty_partitions():
    names = np.array(list("abcdefghij"))
    frame = pd.DataFrame(
        {
            "y": names[TRUTH],
            "m": names[MODELS[0]],
            "n": names[MODELS[1]],
            "site": SITES,
            "row": range(3000),
        }
    )
    frame.loc[2000, "m"] = None
    parts = dd.from_pandas(frame, npartitions=6)
    tables = [
        fm.confusion_matrix(kept.y, kept[["m", "n"]], by=kept.site, nan_policy="omit")
        for kept in (source[source.row >= 1100] for source in (parts, frame))
    ]
    assert tables[0] == tables[1]
    assert fm.accuracy(parts.y, frame.n) == fm.accuracy(frame.y, frame.n)


def noted(block, folder, die=False):
    marker = Path(folder, f"{os.getpid()}-{time.monotonic_ns()}")
    marker.touch()
    if die and len(os.listdir(folder)) >= 4 and not Path(folder, "died").exists():
        Path(folder, "died").touch()
        os._exit(1)
    return block


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_each_block_is_computed_once(tmp_path, kind):
    if kind == "array":
        source = lazy(TRUTH).map_blocks(noted, str(tmp_path), meta=TRUTH[:0])
    else:
        column = pd.Series(TRUTH)
        source = dd.from_pandas(column, npartitions=5).map_partitions(
            noted, str(tmp_path), meta=column[:0]
        )
    assert fm.accuracy(source, source % 2) == np.mean(TRUTH < 2)
    assert len(os.listdir(tmp_path)) == 5


def test_persisted_shuffled_and_stored_inputs(tmp_path):
    frame = pd.DataFrame({"y": TRUTH, "m": MODELS[0], "n": MODELS[1]})
    expected = fm.confusion_matrix(TRUTH, MODELS[0])
    assert fm.confusion_matrix(*dask.persist(lazy(TRUTH), lazy(MODELS[0], 500))) == expected
    parts = dd.from_pandas(frame, npartitions=4)
    parts.to_parquet(tmp_path)
    for source in (parts.persist(), parts.shuffle("n"), dd.read_parquet(tmp_path)):
        assert fm.confusion_matrix(source.y, source.m) == expected


@pytest.mark.parametrize("step", ["sort", "merge"])
def test_arrays_that_each_rerun_a_shuffle(step):
    frame = pd.DataFrame({"t": TRUTH, "p": TRUTH, "key": np.arange(3000) % 50})
    parts, keys = (dd.from_pandas(x, npartitions=6) for x in (frame, frame[["key"]][:50]))

    def shuffled(method):
        if step == "sort":
            return parts.sort_values("key", shuffle_method=method)
        return parts.merge(keys, on="key", broadcast=False, shuffle_method=method)

    on_disk = shuffled("disk")
    with dask.config.set(scheduler="threads"):
        for guess in (on_disk.p.values, on_disk.p):
            with pytest.raises(ValueError, match="Pass the columns"):
                fm.accuracy(on_disk.t.values, guess)
        both, kept = on_disk[["t", "p"]].values, on_disk.persist()
        assert fm.accuracy(on_disk.t, on_disk.p) == fm.accuracy(both[:, 0], both[:, 1]) == 1
        assert fm.accuracy(kept.t.values, kept.p.values) == 1
    for method in ("tasks", "p2p"):
        assert fm.accuracy(shuffled(method).t.values, shuffled(method).p.values) == 1


def test_masks_beside_other_containers():
    truth, guess = TRUTH.reshape(50, 60), MODELS[0].reshape(50, 60)
    expected = (truth == guess).mean(1)
    for other in (guess.tolist(), need("torch").tensor(guess)):
        close(fm.accuracy(lazy(truth, 25), other, axis=1), expected)
        close(fm.accuracy(other, lazy(truth, 25), axis=(0, 1)), expected.mean())
    close(fm.accuracy(lazy(truth.astype(str), 25), guess.astype(str).tolist(), axis=1), expected)
    for models in (MODELS.tolist(), need("torch").tensor(MODELS)):
        close(fm.accuracy(lazy(TRUTH), models), (TRUTH == MODELS).mean(1))


def test_rows_do_not_cross_the_network(client):
    def sent(dask_worker):
        return dask_worker.transfer_outgoing_bytes_total

    truth, guess = (da.random.default_rng(s).integers(0, 5, 10**7, chunks=500_000) for s in (0, 1))
    before = sum(client.run(sent).values())
    assert abs(fm.cohen_kappa(truth, guess)) < 0.01
    assert sum(client.run(sent).values()) - before < 100_000


def test_errors_reach_the_user():
    with pytest.raises(ValueError, match="y_true holds 9, which is not in labels"):
        fm.accuracy(lazy(TRUTH), lazy(MODELS), labels=range(4))
    with pytest.raises(ValueError, match="2,999 rows"):
        fm.accuracy(of_unknown_size(TRUTH, 700), of_unknown_size(TRUTH[1:], 700))
    with pytest.raises(ValueError, match="empty"):
        fm.accuracy(lazy(TRUTH)[:0], lazy(TRUTH)[:0])
    with pytest.raises(ValueError, match="clusters= cannot go with by="):
        fm.bootstrap(lazy(TRUTH), TRUTH, metric="f1", by=SITES, clusters=TRUTH)
    with pytest.raises(TypeError, match="compute"):
        fm.tune_thresholds(lazy(TRUTH), WEIGHTS, metric="f1")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"clusters": np.arange(3000) % 211},
        {"clusters": np.arange(3000) // 7, "sample_weight": WEIGHTS},
    ],
)
def test_merged_units_give_the_very_same_resamples(options):
    guess = MODELS if options else MODELS[0]
    run = partial(fm.bootstrap, metric="cohen_kappa", n_resamples=200, rng=0, method="bca")
    found = run(lazy(TRUTH), lazy(guess), **{name: lazy(x) for name, x in options.items()})
    close(found.distribution, run(TRUTH, guess, **options).distribution)


@pytest.mark.parametrize(
    "options", [{}, {"sample_weight": WEIGHTS}, {"stratify": True, "by": SITES}]
)
def test_rows_are_resampled_where_they_live(options):
    metrics = {"kappa": "quadratic_weighted_kappa", "n": lambda cm: cm.n}
    run = partial(fm.bootstrap, metric=metrics, n_resamples=6000, rng=0, **options)
    found, expected = run(lazy(TRUTH), lazy(MODELS)), run(TRUTH, MODELS)
    close(found["kappa"].estimate, expected["kappa"].estimate)
    close(found["kappa"].low, expected["kappa"].low, 0.004)
    close(
        *(np.corrcoef(x["kappa"].distribution.reshape(-1, 6000)) for x in (found, expected)), 0.07
    )
    close(found["n"].distribution.std(-1), expected["n"].distribution.std(-1), 0.04)


def test_compare_and_asymptotic_interval():
    models = MODELS.astype(float)
    models[1, :800] = np.nan
    run = partial(fm.compare, metric="informedness", nan_policy="omit", ignore=9, rng=0)
    found, expected = run(lazy(TRUTH), lazy(models)), run(TRUTH, models)
    close(found.estimate, expected.estimate)
    close(found.p_value, expected.p_value, 0.03)
    run = partial(fm.asymptotic_interval, metric="cohen_kappa", sample_weight=WEIGHTS)
    close(run(lazy(TRUTH), lazy(MODELS)).low, run(TRUTH, MODELS).low)


def test_losing_a_worker_changes_nothing(tmp_path):
    truth = lazy(TRUTH, 200).map_blocks(noted, str(tmp_path), True, meta=TRUTH[:0])
    assert fm.confusion_matrix(truth, lazy(MODELS, 200)) == fm.confusion_matrix(TRUTH, MODELS)
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_the_size_of_the_weights_changes_no_interval(factor):
    for interval in (fm.asymptotic_interval, partial(fm.bootstrap, method="bca", rng=0)):
        run = partial(interval, lazy(TRUTH), lazy(MODELS[0]), metric="cohen_kappa")
        found, expected = run(sample_weight=WEIGHTS * factor), run(sample_weight=WEIGHTS)
        assert expected.high - expected.low > 0.05
        close([found.low, found.high], [expected.low, expected.high], 1e-9)


def test_one_score_an_image_needs_only_one_chunk_of_images_at_a_time(monkeypatch):
    truth, guess = (x.reshape(30, 10, 10) for x in (TRUTH, MODELS[0]))
    held, read_rows = [], partitions.read_rows

    def noted(y_true, *arguments, **options):
        held.append(y_true.shape)
        return read_rows(y_true, *arguments, **options)

    monkeypatch.setattr(partitions, "read_rows", noted)
    lazy_truth, lazy_guess = (da.from_array(x, (4, 10, 10)) for x in (truth, guess))
    with dask.config.set(scheduler="synchronous"):
        close(fm.accuracy(lazy_truth, lazy_guess, axis=(1, 2)), (truth == guess).mean((1, 2)))
    assert sorted(held) == [(2, 10, 10)] + [(4, 10, 10)] * 7


def test_batches_that_are_cut_broadcast_named_and_grouped():
    truth, guess = TRUTH[:100].reshape(1, 10, 10), MODELS[0].reshape(30, 10, 10)
    options = {"axis": (1, 2), "by": SITES[1650:1750].reshape(10, 10)}
    models = {"lazy": da.from_array(guess, (7, 6, 10)), "plain": guess[::-1]}
    expected = fm.confusion_matrix(truth, models | {"lazy": guess}, **options)
    assert fm.confusion_matrix(truth, models, **options) == expected
    run = partial(fm.bootstrap, metric="accuracy", axis=(1, 2), n_resamples=2000, rng=0)
    close(run(truth, models["lazy"]).low, run(truth, guess).low, 0.03)


def test_partitions_that_differ_in_classes_and_pooling():
    truth, models = skewed(3000, 40, models=3)
    order = np.argsort(truth, kind="stable")
    truth, models = truth[order], models[:, order]
    run = partial(fm.bootstrap, metric="cohen_kappa", n_resamples=3000, rng=0, ignore=0)
    found, expected = run(lazy(truth, 500), lazy(models, 500)), run(truth, models)
    close(found.distribution.mean(-1), expected.distribution.mean(-1), 0.001)
    close(found.standard_error / expected.standard_error, np.ones(3), 0.04)
