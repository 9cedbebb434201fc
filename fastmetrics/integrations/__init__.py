"""Adapters for the libraries that people train with. Only `TorchMetric` imports any, when used."""

from typing import TYPE_CHECKING

from fastmetrics.integrations.boosting import lightgbm_metric, xgboost_metric

if TYPE_CHECKING:
    from fastmetrics.integrations.torch_metric import TorchMetric as TorchMetric

__all__ = ["lightgbm_metric", "xgboost_metric"]


def __getattr__(name: str) -> type:
    if name != "TorchMetric":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from fastmetrics.integrations.torch_metric import TorchMetric
    except ModuleNotFoundError as error:
        error.add_note(
            "TorchMetric needs PyTorch and torchmetrics: install the torchmetrics extra."
        )
        raise
    return TorchMetric
