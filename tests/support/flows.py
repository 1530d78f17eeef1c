"""Calling the flow in this process, as `anlle run` does."""

from anlle.flows.flow import anlle_flow
from anlle.flows.launch import find_server, launch


def run_flow(config, overrides, store):
    return launch(find_server(), anlle_flow, config, overrides, str(store))
