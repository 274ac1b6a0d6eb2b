"""The PNG figures. The main process collects their data, and worker processes draw them.

The fork server imports `style`, and with it this module, so neither may import polars: its
threads do not survive a fork.
"""
