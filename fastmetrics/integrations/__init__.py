"""Adapters for the libraries that people train with. They import none of them."""

from fastmetrics.integrations.boosting import lightgbm_metric, xgboost_metric

__all__ = ["lightgbm_metric", "xgboost_metric"]
