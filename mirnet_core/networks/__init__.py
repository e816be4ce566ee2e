"""Backbones, the masked autoencoder, heads and batch prediction."""
