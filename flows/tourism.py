"""The tourism study: 518 yearly series."""

from flows.definition import define_flow

tourism = define_flow("tourism")
