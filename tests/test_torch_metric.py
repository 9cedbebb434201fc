"""TorchMetric lives among torchmetrics' own metrics, in Lightning, and across processes."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from sklearn import metrics as sk

import fastmetrics as fm
from tests.support import ROOT, close, need, run_python

torch, torchmetrics = need("torch"), need("torchmetrics")
from fastmetrics.integrations import TorchMetric  # noqa: E402


@pytest.fixture
def device(request):
    return "cuda" if request.config.getoption("--gpu") else "cpu"


def batches(shape=(64, 5), count=4):
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(count, *shape, generator=generator)
    noise = torch.randn(logits.shape, generator=generator)
    return logits, (logits + noise).argmax(2)


@pytest.mark.parametrize("shape", [(64, 5), (3, 5, 8, 8), (64, 2)])
@pytest.mark.parametrize("ignore", [None, 255, 0])
@pytest.mark.parametrize("as_labels", [False, True])
def test_updates_and_calls_agree_with_scikit_learn(device, shape, ignore, as_labels):
    logits, target = batches(shape)
    guess = logits.argmax(2)
    if ignore is not None:
        target[:, 0] = ignore

    def wanted(rows):
        kept = target[rows] != (-1 if ignore is None else ignore)
        return sk.accuracy_score(target[rows][kept], guess[rows][kept])

    metric = TorchMetric("accuracy", num_classes=shape[1], ignore_index=ignore).to(device)
    preds = (guess if as_labels else logits).to(device)
    for _ in range(2):
        metric.update(preds[0], target[0].to(device))
        for step in (1, 2):
            close(metric(preds[step], target[step].to(device)).item(), wanted(step))
        metric.update(preds[3], target[3].to(device))
        close(metric.compute().item(), wanted(slice(None)))
        assert metric.compute().device.type == device
        metric.reset()


@pytest.mark.parametrize("threshold", [0.5, 0.3])
@pytest.mark.parametrize("squash", [torch.sigmoid, torch.clone])
def test_one_score_a_row_is_read_as_torchmetrics_reads_it(device, threshold, squash):
    logits, target = batches((64, 2))
    preds = squash(logits[..., 1] - logits[..., 0])
    theirs = torchmetrics.classification.BinaryCohenKappa(threshold)
    ours = TorchMetric("cohen_kappa", num_classes=2, threshold=threshold).to(device)
    for own, truth in zip(preds, target, strict=True):
        theirs.update(own, truth)
        ours.update(own[:, None].to(device), truth.to(device))
    close(ours.compute().item(), theirs.compute().item(), 1e-6)


@pytest.mark.parametrize("outlier", [-3.0, 3.0])
def test_logits_are_logits_in_a_batch_that_lies_between_0_and_1(outlier):
    metric = TorchMetric("accuracy", num_classes=2)
    metric(torch.tensor([0.2, 0.3]), torch.tensor([1, 1]))
    metric(torch.tensor([outlier]), torch.tensor([int(outlier > 0)]))
    assert metric.compute() == 1


def test_several_metrics_share_a_table_and_their_options():
    logits, target = batches()
    metric = TorchMetric(["f1", "cohen_kappa"], num_classes=5, average="macro", weights="linear")
    found, pair = metric(logits[0], target[0]), (target[0], logits[0].argmax(1))
    close(found["f1"].item(), sk.f1_score(*pair, average="macro"))
    close(found["cohen_kappa"].item(), sk.cohen_kappa_score(*pair, weights="linear"))
    assert metric.higher_is_better
    assert np.array_equal(metric.confusion_matrix(), sk.confusion_matrix(*pair))
    recalls = TorchMetric(fm.recall, num_classes=5, average=None)(logits[0], target[0])
    close(recalls.numpy(), sk.recall_score(*pair, average=None))
    with pytest.raises(TypeError, match="takes average="):
        TorchMetric("accuracy", num_classes=5, average="macro")


def test_in_a_metric_collection(device):
    logits, target = batches()
    target[1:, :9] = 255
    collection = torchmetrics.MetricCollection(
        {
            "kappa": TorchMetric("cohen_kappa", num_classes=5, ignore_index=255),
            "both": TorchMetric(["accuracy", "informedness"], num_classes=5, ignore_index=255),
            "theirs": torchmetrics.classification.MulticlassCohenKappa(5, ignore_index=255),
        },
        prefix="val_",
    ).to(device)
    for copy in (collection, collection.clone(), collection):
        for own, truth in zip(logits.to(device), target.to(device), strict=True):
            copy.update(own, truth)
        found = copy.compute()
        close(found["val_kappa"].item(), found["val_theirs"].item(), 1e-6)
        wanted = fm.informedness(target, logits.argmax(2), ignore=255, axis=(0, 1))
        close(found["val_informedness"].item(), wanted)
        assert sorted(map(sorted, copy.compute_groups.values())) == [["both", "kappa"], ["theirs"]]
        copy.reset()


def test_a_collection_keeps_thresholds_apart_that_agree_on_the_first_batch():
    collection = torchmetrics.MetricCollection(
        {
            name: TorchMetric("recall", num_classes=2, threshold=cut)
            for name, cut in (("low", 0.45), ("high", 0.49))
        }
    )
    collection.update(torch.tensor([0.9, 0.1]), torch.tensor([1, 0]))
    collection.update(torch.tensor([0.47]), torch.tensor([1]))
    assert {name: value.item() for name, value in collection.compute().items()} == {
        "low": 1,
        "high": 0.5,
    }


def test_copies_state_dicts_and_half_precision():
    logits, target = batches()
    metric = TorchMetric("cohen_kappa", num_classes=5).half()
    metric.persistent(True)
    with torch.inference_mode():
        metric.update(logits[0], target[0])
    loaded = TorchMetric("cohen_kappa", num_classes=5)
    loaded.load_state_dict(pickle.loads(pickle.dumps(metric.state_dict())))
    for own in (pickle.loads(pickle.dumps(metric)), metric.clone(), loaded, metric):
        own.update(logits[1].bfloat16().requires_grad_(), target[1])
        guess = torch.cat([logits[0], logits[1].bfloat16()]).argmax(1)
        close(own.compute().item(), sk.cohen_kappa_score(target[:2].ravel(), guess))


@pytest.mark.parametrize(
    ("preds", "target", "words"),
    [
        (torch.zeros(4, 7, 3), torch.zeros(4, 7), "axis 1"),
        (torch.zeros(4, 3), torch.tensor([0, 1, 2, 3]), "y_true holds 3"),
        (torch.full((4,), 0.5), torch.zeros(4), "fm.from_scores"),
        (torch.full((4, 3), torch.nan), torch.zeros(4), "missing value"),
    ],
)
def test_bad_batches(device, preds, target, words):
    metric = TorchMetric("accuracy", num_classes=3).to(device)
    with pytest.raises(ValueError, match=words):
        metric.update(preds.to(device), target.to(device))
        metric(torch.arange(3, device=device), torch.arange(3, device=device))
        metric.compute()


def test_a_batch_of_one_class_is_no_cause_for_a_warning():
    with warnings.catch_warnings(action="error"):
        assert TorchMetric("informedness", num_classes=2)(*torch.ones(2, 3).long()).isnan()


@pytest.mark.filterwarnings("ignore")
def test_in_a_lightning_trainer(device, tmp_path):
    lightning, (logits, target) = need("lightning"), batches()

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.ones(()))
            self.train_kappa = TorchMetric("cohen_kappa", num_classes=5)
            self.f1 = TorchMetric("f1", num_classes=5, average="macro")

        def training_step(self, batch):
            self.train_kappa(batch[0] * self.scale, batch[1])
            self.log("kappa", self.train_kappa, on_step=True, on_epoch=True)
            return torch.nn.functional.cross_entropy(batch[0] * self.scale, batch[1])

        def validation_step(self, batch):
            self.f1.update(*batch)
            self.log("f1", self.f1)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    rows = torch.utils.data.TensorDataset(logits.view(-1, 5), target.view(-1))
    loader = torch.utils.data.DataLoader(rows, batch_size=100)
    trainer = lightning.Trainer(
        accelerator=device, devices=1, max_epochs=2, logger=False, enable_progress_bar=False,
        default_root_dir=tmp_path,
    )  # fmt: skip
    trainer.fit(Model(), loader, loader)
    pair, logged = (target.ravel(), logits.argmax(2).ravel()), trainer.callback_metrics
    close(logged["kappa_epoch"].item(), sk.cohen_kappa_score(*pair), 1e-6)
    close(logged["f1"].item(), sk.f1_score(*pair, average="macro"), 1e-6)


RANK = """
import sys, torch
from tests.test_torch_metric import TorchMetric, batches
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", init_method=sys.argv[2], rank=rank, world_size=2)
logits, target = batches()
metric = TorchMetric("cohen_kappa", num_classes=5)
for step in [[0], [1, 2, 3]][rank]:
    metric(logits[step], target[step])
print(metric.compute().item(), metric.confusion_matrix().n)
torch.distributed.destroy_process_group()
"""


def test_across_two_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store, (logits, target) = (tmp_path / "store").as_uri(), batches()
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK, rank, store], cwd=ROOT, stdout=subprocess.PIPE
        )
        for rank in "01"
    ]
    found = [list(map(float, rank.communicate(timeout=180)[0].split())) for rank in ranks]
    wanted = sk.cohen_kappa_score(target.ravel(), logits.argmax(2).ravel())
    close(found, [[wanted, 64], [wanted, 192]])


def test_pytorch_is_imported_only_for_it():
    code = "import sys, fastmetrics.integrations; print('torch' in sys.modules)"
    assert run_python(code).strip() == "False"
