"""Backtest and forecast any file."""

from flows.definition import define_flow

run = define_flow("run")
