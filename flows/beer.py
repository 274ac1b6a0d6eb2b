"""The beer sales study: one monthly series, and every kind of model."""

from flows.definition import define_flow

beer = define_flow("beer")
