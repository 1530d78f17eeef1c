"""Prefect flows, deployments and serving."""
