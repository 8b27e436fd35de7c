"""Turns answers into text, data and pictures. Nothing here imports typer."""
