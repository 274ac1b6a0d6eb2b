"""The base models. Every module here is imported by `registry.get_model_classes`.

Modules import StatsForecast and scikit-learn inside their functions, so that only worker
processes pay for those imports.
"""
